"""A PDF as a Pillow image whose frames are its pages. A page is drawn at the size that is asked."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO, Any

from PIL import Image

from indexer.aliases import Size
from indexer.errors import ImageError

DOTS_AN_INCH = 300
MOST_PAGE_PIXELS = 36_000_000  # A2 fits. A larger page gets fewer dots an inch.
_LONGEST_SIDE = 60_000
_POINTS_AN_INCH = 72
_PAGES_AN_OPENING = 32  # PDFium keeps all that it has parsed until the document is closed.

_pdfium_lock = threading.RLock()  # It is not thread-safe, even with a document for each thread.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_pdfium_lock.acquire,
        after_in_parent=_pdfium_lock.release,
        after_in_child=_pdfium_lock._at_fork_reinit,  # type: ignore[attr-defined]
    )


class PdfImage(Image.Image):
    format = "PDF"

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__()
        self._file, self._mode, self._number, self._is_drawn = file, "RGB", 0, False
        self._document: Any = None
        self._turns = 0
        try:
            with _pdfium_lock:
                self.n_frames = len(self._opened())
            self.seek(0)
        except BaseException:
            self._close_document()
            raise

    def tell(self) -> int:
        return self._number

    def seek(self, frame: int) -> None:
        """Also undoes a draft."""
        with self._page(frame) as page:
            width, height = page.get_size()
        zoom = min(
            DOTS_AN_INCH / _POINTS_AN_INCH,
            math.sqrt(MOST_PAGE_PIXELS / (width * height)),
            _LONGEST_SIDE / max(width, height),
        )
        self._size = max(1, round(width * zoom)), max(1, round(height * zoom))
        self._number, self._is_drawn = frame, False

    def draft(
        self, mode: str | None, size: Size | None
    ) -> tuple[str, tuple[int, int, float, float]]:
        self._size = size or self._size
        return self.mode, (0, 0, *self._size)

    def load(self) -> Any:
        if not self._is_drawn:
            self.im, self._is_drawn = self._drawn().im, True
        return super().load()

    def __exit__(self, *exception: object) -> None:
        self._close_document()

    def _drawn(self) -> Image.Image:
        import pypdfium2 as pdfium

        width, height = self.size
        with self._page(self._number) as page:
            bitmap = pdfium.PdfBitmap.new_native(width, height, pdfium.raw.FPDFBitmap_BGR)
            with closing(bitmap):
                bitmap.fill_rect((255, 255, 255, 255), 0, 0, width, height)
                # Its `render` takes one scale, which cannot give both sides to the pixel.
                place = bitmap, page, 0, 0, width, height, 0, pdfium.raw.FPDF_ANNOT
                pdfium.raw.FPDF_RenderPageBitmap(*place)
                if page.formenv:
                    pdfium.raw.FPDF_FFLDraw(page.formenv, *place)
                drawn: Image.Image = bitmap.to_pil()  # a copy, since the channels are swapped
        return drawn

    @contextmanager
    def _page(self, number: int) -> Iterator[Any]:
        with _pdfium_lock:
            self._turns += number != self._number
            if self._turns > _PAGES_AN_OPENING:
                self._close_document()
            with closing(self._opened()[number]) as page:
                yield page

    def _opened(self) -> Any:
        import pypdfium2 as pdfium

        if self._document is None:
            try:
                self._document = pdfium.PdfDocument(self._file)
            except pdfium.PdfiumError as error:
                if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
                    raise ImageError("the PDF is locked; save a copy with no password") from None
                raise ImageError(
                    "the PDF is truncated or damaged; fetch or export it again"
                ) from None
            if self._document.get_formtype() == pdfium.raw.FORMTYPE_ACRO_FORM:
                self._document.init_forms()  # or what was filled in would not be drawn
        return self._document

    def _close_document(self) -> None:
        with _pdfium_lock:
            if self._document is not None:
                self._document.close()
            self._document, self._turns = None, 0
