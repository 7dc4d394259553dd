"""Writes the embeddings that the tests compare ours with, using the model's own implementation.

Needs torch and transformers, which Lookalike itself does not.
"""

import json
from importlib.resources import files
from pathlib import Path

import torch
from PIL import Image
from transformers import AutoModel

TARGET = Path(__file__).parent.parent / "tests" / "data" / "dinov2-reference.json"
MEAN, DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


def main() -> None:
    model = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    vectors = {}
    for name in ("astronaut.png", "chelsea.png", "coffee.png"):
        image = Image.open(files("skimage") / "data" / name).convert("RGB")
        square = image.resize((224, 224), Image.Resampling.BICUBIC)
        pixels = torch.tensor(list(square.tobytes())).reshape(224, 224, 3) / 255
        with torch.no_grad():
            output = model(((pixels - MEAN) / DEVIATION).permute(2, 0, 1)[None])
        vectors[name] = [round(value, 3) for value in output.pooler_output[0].tolist()]
    TARGET.write_text(json.dumps(vectors) + "\n")


if __name__ == "__main__":
    main()
