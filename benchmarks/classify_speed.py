"""The whole `classify`, with an empty store, beside a plain script: on 10 photos, and on 200.

The photos are real ones, enlarged to 12 megapixels and given a camera's grain.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.measure import DATA, parser_for, python, tagvec
from embeddings.recipes.encoder import hub_revision
from embeddings.recipes.image_text import TextTower
from pipeline.labelling.options import DEFAULT_IMAGE_TEXT
from pipeline.labelling.prompts import EVERYDAY_VECTORS, everyday_prompts

SIZE = 4000, 3000


def write_photos(folder: Path, sources: list[Path]) -> None:
    folder.mkdir()
    grain = Image.fromarray(np.random.default_rng(0).integers(0, 256, (*SIZE[::-1], 3), np.uint8))
    for number, source in enumerate(sources):
        photo = Image.open(source).convert("RGB").resize(SIZE, Image.Resampling.BILINEAR)
        Image.blend(photo, grain, 0.08).save(folder / f"{number:03}.jpg", quality=90)


def write_everyday_vectors() -> None:
    model = [DEFAULT_IMAGE_TEXT, hub_revision(DEFAULT_IMAGE_TEXT)]
    prompts = everyday_prompts()
    vectors = TextTower(DEFAULT_IMAGE_TEXT).encode(prompts)
    np.savez(EVERYDAY_VECTORS, format_version=1, model=model, prompts=prompts, vectors=vectors)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--photos", type=int, nargs="+", default=[10, 200])
    parser.add_argument("--write-everyday", action="store_true", help="and measure nothing")
    given = parser.parse_args()
    if given.write_everyday:
        write_everyday_vectors()
        return
    sources = sorted(DATA.glob("caltech101/*/*"))
    names = sorted({each.parent.name.replace("_", " ").lower() for each in sources})[:10]
    with TemporaryDirectory() as scratch:
        home = Path(scratch)
        (home / "names.txt").write_text("\n".join(names))
        for count in given.photos:
            write_photos(home / str(count), sources[:count])
            shutil.rmtree(home / "store", ignore_errors=True)
            own = tagvec(
                home, "classify", count, "--classes=names.txt", f"--threads={given.threads}"
            )
            plain = python(home, "benchmarks.plain_siglip", count, "names.txt", given.threads)
            print(f"{count} photos: tagvec {own}; the script {plain}", flush=True)


if __name__ == "__main__":
    main()
