"""What the HTTP API takes."""

from typing import Annotated

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

from indexer.choices import MIN_CONFIDENCE

MOST_HITS = 1000

ImageId = Annotated[int, Field(ge=0, lt=2**63)]
Texts = Annotated[list[str], Field(max_length=50)]
Ids = Annotated[list[ImageId], Field(max_length=20)]


class Options(BaseModel):
    """The command line's search options. Indexed images go by their ids, never by their paths."""

    model_config = ConfigDict(extra="forbid")

    id: ImageId | None = Field(None, description="Search from this indexed image.")
    time: float | None = Field(None, ge=0, le=1e7, description="With a video's id: this frame.")
    page: int | None = Field(None, ge=1, description="Search for this page of the query.")
    thorough: bool = False
    top: int = Field(10, ge=1, le=MOST_HITS)
    box: str | None = Field(None, description="X,Y,W,H")
    focus: bool = False
    matches: bool = False
    where: Texts = []
    prefer: Texts = []
    avoid: Texts = []
    min_confidence: float = Field(MIN_CONFIDENCE, ge=0, le=1)
    like: Ids = []
    unlike: Ids = []
    text: str | None = Field(None, max_length=1000)
    rerank: bool = True
    correspondences: bool = Field(False, description="Add each match's pairs of points.")


class SearchForm(Options):
    image: UploadFile | None = Field(None, description="The query: an image, or a video clip.")
