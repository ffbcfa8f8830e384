"""`tagvec imagenet-500` on 50,000 generated images of the real classes: scale, not accuracy."""

import io
import json
import shutil
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.measure import DATA, parser_for, tagvec
from pipeline.classes.imagenet500 import read_protocol

PER_CLASS = 100
VECTORS = DATA / "vectors/general-300d.vec.gz"


def write_images(folder: Path, unseen: list[str]) -> None:
    random = np.random.default_rng(0)
    lines = []
    for synset in unseen:
        with tarfile.open(folder / f"images/{synset}.tar", "w") as archive:
            for number in range(PER_CLASS + 5):  # as in ImageNet, not every image is listed
                content = io.BytesIO()
                Image.fromarray(random.integers(0, 256, (24, 32, 3), np.uint8)).save(
                    content, "JPEG"
                )
                member = tarfile.TarInfo(f"{synset}_{number}.JPEG")
                member.size = content.tell()
                archive.addfile(member, io.BytesIO(content.getvalue()))
        lines += [f"{synset}_{number}\tunused\n" for number in range(PER_CLASS)]
    (folder / "imagenet-500/goz_v1_urls.txt").write_text("".join(lines))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--backbone", default="mobilenetv3_small_050.lamb_in1k")
    backbone = f"--backbone={parser.parse_args().backbone}"
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "images").mkdir()
        shutil.copytree(DATA / "goz", folder / "imagenet-500", copy_function=shutil.copyfile)
        (folder / "imagenet-500").chmod(0o755)
        unseen = [entry.id for entry in read_protocol(DATA / "goz") if entry.split == "unseen"]
        write_images(folder, unseen)
        alone = tagvec(folder, "features", f"images/{unseen[0]}.tar", backbone, "--out=one.npz")
        cost = tagvec(folder, "imagenet-500", "images", f"--vectors={VECTORS}", backbone, "--json")
        scores = json.loads((folder / "stdout").read_text())
    print(f"{scores['test_images']:,} images: {cost}; the backbone on one class: {alone}")
    print(scores["off_protocol"])


if __name__ == "__main__":
    main()
