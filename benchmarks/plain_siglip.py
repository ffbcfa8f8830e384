"""What a user would write in the place of `tagvec classify`: FOLDER NAMES THREADS."""

import sys
from pathlib import Path

import torch
from PIL import Image
from transformers import AutoModel, AutoProcessor

MODEL = "google/siglip-base-patch16-224"
BATCH_SIZE = 8


def main(folder: str, names_file: str, threads: str) -> None:
    torch.set_num_threads(int(threads))
    model = AutoModel.from_pretrained(MODEL).eval()
    processor = AutoProcessor.from_pretrained(MODEL)
    names = Path(names_file).read_text().splitlines()
    paths = sorted(Path(folder).iterdir())
    with torch.inference_mode():
        prompts = [f"a photo of a {name}." for name in names]
        tokens = processor(text=prompts, padding="max_length", return_tensors="pt")
        texts = torch.nn.functional.normalize(model.get_text_features(**tokens).pooler_output)
        for start in range(0, len(paths), BATCH_SIZE):
            batch = paths[start : start + BATCH_SIZE]
            pixels = processor(images=[Image.open(each) for each in batch], return_tensors="pt")
            scores = model.get_image_features(**pixels).pooler_output @ texts.T
            for path, best in zip(batch, scores.argmax(dim=1), strict=True):
                print(path.name, names[best])


if __name__ == "__main__":
    main(*sys.argv[1:])
