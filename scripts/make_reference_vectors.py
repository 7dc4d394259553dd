"""Writes the embeddings that the tests compare ours with, using the models' own implementation.

Needs torch, transformers and protobuf, which Lookalike itself does not.
"""

import json
from importlib.resources import files
from pathlib import Path

import torch
from PIL import Image
from transformers import AutoModel, AutoTokenizer

DATA = Path(__file__).parent.parent / "tests" / "data"
PHOTOS = ("astronaut.png", "chelsea.png", "coffee.png")
SENTENCES = ("A red bus, at night!", "cat")


def pixels(name: str, mean: list[float], deviation: list[float]) -> torch.Tensor:
    image = Image.open(files("skimage") / "data" / name).convert("RGB")
    square = image.resize((224, 224), Image.Resampling.BICUBIC)
    values = torch.tensor(list(square.tobytes())).reshape(224, 224, 3) / 255
    return ((values - torch.tensor(mean)) / torch.tensor(deviation)).permute(2, 0, 1)[None]


def write(name: str, outputs: dict[str, object]) -> None:
    vectors = {
        key: [round(value, 3) for value in output.pooler_output[0].tolist()]
        for key, output in outputs.items()
    }
    (DATA / name).write_text(json.dumps(vectors) + "\n")


@torch.no_grad()
def main() -> None:
    imagenet = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    for size, file in (("small", "dinov2-reference.json"), ("base", "dinov2-base-reference.json")):
        dinov2 = AutoModel.from_pretrained(f"facebook/dinov2-{size}").eval()
        write(file, {name: dinov2(pixels(name, *imagenet)) for name in PHOTOS})

    siglip = AutoModel.from_pretrained("google/siglip-base-patch16-224").eval()
    tokenizer = AutoTokenizer.from_pretrained("google/siglip-base-patch16-224")
    outputs = {name: siglip.vision_model(pixels(name, [0.5] * 3, [0.5] * 3)) for name in PHOTOS}
    for words in SENTENCES:
        ids = tokenizer([words], padding="max_length", return_tensors="pt").input_ids
        outputs[words] = siglip.text_model(ids)
    write("siglip-reference.json", outputs)


if __name__ == "__main__":
    main()
