"""Pictures for tests: quick drawn ones, and the real photos that the demo uses."""

import io
import tarfile
import zipfile
from pathlib import Path

import av
import numpy as np
import tifffile
from PIL import ExifTags, Image, ImageDraw, ImageFont

from lookalike.demonstration import bundled_photo

PHOTOS = (
    "astronaut.png camera.png chelsea.png china.jpg coffee.png coins.png flower.jpg ihc.png "
    "motorcycle_left.png rocket.jpg"
).split()


def photo(name):
    with Image.open(bundled_photo(name)) as image:
        return image.convert("RGB")


def drawing(seed, size=(256, 192)):
    """Random triangles: rich in features, and unlike those of any other seed."""
    random = np.random.default_rng(seed)
    image = Image.new("RGB", size, "grey")
    pen = ImageDraw.Draw(image)
    for _ in range(90):
        corners = random.uniform(0, size) + random.normal(0, size[0] / 14, (3, 2))
        pen.polygon(corners.ravel().tolist(), fill=tuple(random.integers(0, 256, 3).tolist()))
    return image


def trimmed(image):
    """A crop, so that a search must find the image by its features and not by its bytes."""
    return image.crop((12, 10, image.width - 8, image.height - 6))


def save_drawings(folder, seeds):
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        drawing(seed).save(folder / f"{seed}.png")
    return folder


def as_bytes(image, kind="PNG", **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def packed(name, members):
    """The bytes of an archive of the kind that `name` ends in."""
    buffer = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, data in members.items():
                archive.writestr(member, data)
        return buffer.getvalue()
    with tarfile.open(fileobj=buffer, mode="w" if name.endswith(".tar") else "w:gz") as archive:
        for member, data in members.items():
            (entry := tarfile.TarInfo(member)).size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def save_archive(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(packed(path.name, members))
    return path


def drawn_members(seeds, folder=""):
    return {f"{folder}{seed}.png": as_bytes(drawing(seed)) for seed in seeds}


def write(pen, where, words, size, **style):
    pen.text(where, words, font=ImageFont.load_default(size), **style)


def watermark(image):
    image = image.resize((500, 400))
    pen = ImageDraw.Draw(image)
    pen.rectangle((280, 325, 492, 392), fill=(25, 25, 25))
    write(pen, (288, 328), "QuayPictures", 30, fill="white")
    write(pen, (288, 367), "preview only, ref 7729-K", 17, fill="white")
    return image


WATERMARK_BOX = (276, 321, 220, 75)


def caption(image):
    page = Image.new("RGB", (500, 470), "white")
    page.paste(image.resize((500, 400)))
    pen = ImageDraw.Draw(page)
    write(pen, (10, 404), "County Record Office, Local Studies", 27, fill="black")
    write(pen, (10, 440), "Not to be reproduced without permission", 20, fill="black")
    return page


def colour_chart(image):
    scan = Image.new("RGB", (640, 420), (120, 120, 120))
    scan.paste(image.resize((430, 380)), (15, 20))
    pen = ImageDraw.Draw(scan)
    pen.rectangle((460, 15, 630, 405), fill=(20, 20, 20))
    write(pen, (466, 20), "Colour Control 13", 18, fill="white")
    for number, colour in enumerate(np.random.default_rng(0).integers(0, 255, (24, 3)).tolist()):
        x, y = 470 + number % 3 * 52, 50 + number // 3 * 43
        pen.rectangle((x, y, x + 44, y + 35), fill=tuple(colour))
        write(pen, (x + 4, y + 3), str(number * 7 + 3), 14, fill="white")
    return scan


def banner(image):
    image = image.resize((500, 400))
    style = {"fill": "white", "anchor": "mm", "stroke_width": 2, "stroke_fill": "black"}
    write(ImageDraw.Draw(image), (250, 200), "PROOF COPY\nStudio 58 Ltd", 58, **style)
    return image


def invoice(seed, total=None):
    """One shop's layout. The seed gives the entries, and None leaves them blank."""
    page, random = Image.new("RGB", (620, 800), "white"), np.random.default_rng(seed)
    pen = ImageDraw.Draw(page)
    pen.polygon([(40, 90), (75, 25), (110, 90)], fill="navy")
    write(pen, (125, 25), "Harbour Supplies", 44, fill="navy")
    write(pen, (125, 76), "7 Quay Street, open daily from 9 to 5", 20, fill="black")
    labels = "Customer,Order number,Date of issue,Goods,Weight in kg,Carrier,Tax due,Total".split(
        ","
    )
    for row, label in enumerate(labels):
        write(pen, (40, 170 + 60 * row), label, 24, fill="black")
        pen.line((40, 205 + 60 * row, 580, 205 + 60 * row), "grey")
        entry = total if total and label == "Total" else str(random.integers(10**6, 10**7))
        write(pen, (380, 170 + 60 * row), "" if seed is None else entry, 24, fill="black")
    write(
        pen,
        (40, 700),
        "Please pay within thirty days, and quote the order number.",
        19,
        fill="black",
    )
    return page


def printed_page(pictures, size=(2000, 2800), seed=0):
    """Columns of words, with each picture pasted into its box of x, y, width and height."""
    page, random = Image.new("RGB", size, (238, 232, 216)), np.random.default_rng(seed)
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(26)
    words = "mill lane fair orchard vestry quarter ferry tithe beacon a by it or we up".split()
    for x in range(50, size[0] - 500, 640):
        for y in range(50, size[1] - 70, 38):
            pen.text((x, y), " ".join(random.choice(words, 8)), "black", font)
    for picture, (x, y, width, height) in pictures:
        pen.rectangle((x - 15, y - 15, x + width + 15, y + height + 15), page.getpixel((0, 0)))
        page.paste(picture.resize((width, height), Image.Resampling.LANCZOS), (x, y))
    return page


def save_pages(path, pages, **options):
    """A PDF is saved at the resolution at which it is read, so that pixels keep their places."""
    options |= {"resolution": 300, "quality": 92} if path.suffix == ".pdf" else {}
    pages[0].save(path, save_all=True, append_images=pages[1:], **options)
    return str(path)


def save_dng(path, image, preview=None, orientation=1):
    """What a camera's sensor would have recorded, below a preview if one is given."""
    linear = (np.asarray(image) / 255) ** 2.2 * 60_000
    down, across = np.indices(linear.shape[:2])
    mosaic = linear[down, across, down % 2 + across % 2].astype(np.uint16)
    from_xyz = (32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570)
    camera = [
        (271, "s", 0, "Example"),
        (272, "s", 0, "One"),
        (274, "H", 1, orientation),
        (306, "s", 0, "2021:06:01 10:00:00"),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50721, "2i", 9, [number for value in from_xyz for number in (value, 10_000)]),
        (50728, "2I", 3, (1,) * 6),
    ]
    sensor = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "I", 1, 65535)]
    with tifffile.TiffWriter(path) as file:
        shown = np.asarray(preview or image.resize((96, 64)))
        file.write(shown, subfiletype=1, subifds=1, extratags=camera, metadata=None)
        file.write(mosaic, photometric="cfa", extratags=sensor, metadata=None)
    return str(path)


def rescan(page):
    skewed = page.rotate(1.7, Image.Resampling.BICUBIC, fillcolor="white").resize((560, 722))
    noise = np.random.default_rng(0).normal(0, 3, (722, 560, 1))
    return Image.fromarray((np.asarray(skewed) * 0.85 + 20 + noise).clip(0, 255).astype(np.uint8))


def sky(seed):
    """Too smooth for a single feature."""
    clouds = np.random.default_rng(seed).normal((110, 160, 220), 9, (3, 4, 3)).astype(np.uint8)
    return Image.fromarray(clouds).resize((640, 480), Image.Resampling.BICUBIC)


def pack(colour, flavour):
    """A catalogue's picture. All flavours share the brand's artwork."""
    image = Image.new("RGB", (400, 500), "white")
    image.paste(colour, (90, 30, 310, 470))
    image.paste(photo("astronaut.png").resize((200, 200)), (100, 45))
    image.paste(photo(flavour).resize((150, 110)), (125, 330))
    return image


def camera_exif(time="2021:06:01 10:00:00", **more):
    exif = Image.Exif()
    exif.update({ExifTags.Base[name]: value for name, value in {"Make": "Example", **more}.items()})
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = time
    return exif


COLOURS = {"Red": (200, 30, 30), "Green": (30, 160, 50), "Blue": (30, 50, 200)}
PATTERNS = ("dots", "stripes", "squares")


def swatch(pattern, colour, seed):
    """A patterned, coloured cloth on a white ground: two labels that vary independently."""
    random = np.random.default_rng([seed, PATTERNS.index(pattern), list(COLOURS).index(colour)])
    cloth = Image.new("RGB", (96, 96), COLOURS[colour])
    pen, step = ImageDraw.Draw(cloth), int(random.integers(17, 24))
    for x in range(-int(random.integers(step)), 96, step):
        if pattern == "stripes":
            pen.line((x, 0, x + 6, 96), "black", 4)
        for y in range(-int(random.integers(step)), 96, step):
            if pattern == "dots":
                pen.ellipse((x, y, x + 9, y + 9), "black")
            elif pattern == "squares":
                pen.rectangle((x, y, x + 13, y + 13), outline="black", width=2)
    image = Image.new("RGB", (128, 128), "white")
    image.paste(cloth, tuple(random.integers(10, 23, 2).tolist()))
    return image


def save_swatches(folder, seeds):
    """As PATTERN/COLOUR-SEED.png."""
    for pattern in PATTERNS:
        (folder / pattern).mkdir(parents=True, exist_ok=True)
        for colour in COLOURS:
            for seed in seeds:
                swatch(pattern, colour, seed).save(folder / pattern / f"{colour}-{seed}.png")
    return folder


def swatch_labels(path):
    return {"category": Path(path).parent.name, "colour": Path(path).stem.split("-")[0]}


def save_video(path, frames, rate=10, rotation=0, mirrored=False, start=0):
    """`rotation` goes in the metadata, anticlockwise, and leaves the pixels as they are."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate, options={"qmax": "3"})
        stream.cctx.width, stream.cctx.height = frames[0].size
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        for number, frame in enumerate(map(av.VideoFrame.from_image, frames)):
            frame.pts = start * rate + number
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def slides(seeds, frames_each=10):
    return [picture for picture in map(drawing, seeds) for _ in range(frames_each)]


def acting(action, seed):
    """A textured block that bounces, sways or spins somewhere on a plain ground."""
    random = np.random.default_rng(seed)
    block = drawing(seed, (128, 128)).resize((int(random.integers(36, 50)),) * 2).convert("RGBA")
    (x, y), pace = random.integers(30, 50, 2).tolist(), random.uniform(0.5, 0.8)
    frames = []
    for step in range(20):
        shift = round(12 * np.sin(pace * step))
        moved = block.rotate(9 * pace * step * (action == "spin"), Image.Resampling.BILINEAR)
        frames.append(Image.new("RGB", (160, 128), (200, 200, 190)))
        frames[-1].paste(
            moved, (x + shift * (action == "sway"), y + shift * (action == "bounce")), moved
        )
    return frames


def sign(seed, size=(72, 48)):
    """The thing for a detector: two rings under a bar, in any two greys."""
    random = np.random.default_rng(seed)
    ground, ink = int(random.integers(150, 250)), int(random.integers(0, 90))
    image = Image.new("L", (72, 48), ground)
    pen, (x, y) = ImageDraw.Draw(image), random.integers(-1, 2, 2).tolist()
    pen.rectangle((6 + x, 6 + y, 66 + x, 14 + y), ink)
    for left in (8, 42):
        pen.ellipse((left + x, 20 + y, left + 22 + x, 42 + y), outline=ink, width=4)
    return image.resize(size).convert("RGB")


def with_cats(seed, boxes):
    """A cat's face in each box, slanted at random, on a texture."""
    random = np.random.default_rng(seed)
    ground = ("brick.png", "grass.png", "gravel.png")[seed % 3]
    image = photo(ground).rotate(90 * seed).resize((400, 300))
    for x, y, width, height in boxes:
        left, right = (random.integers(-25, 25, 2) + np.array([90, 400])).tolist()
        corners = (left, 0, 90, 300, 400, 300, right, 0)
        face = photo("chelsea.png").transform((310, 300), Image.Transform.QUAD, corners)
        ImageDraw.Draw(mask := Image.new("L", (width, height))).ellipse((0, 0, width, height), 255)
        image.paste(face.resize((width, height)), (x, y), mask)
    return image
