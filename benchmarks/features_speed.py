"""`tagvec features` against a plain timm DataLoader loop, on one device.

    python -m benchmarks.features_speed [--backbone resnet50.a1_in1k] [--device cuda] [--copies 8]

Each side is a whole process: start-up, loading the weights, extracting and saving. The images are
copies of the 150 sample photos. The plain loop has batches of 64, a worker per thread, and on a GPU
pinned memory.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measure import DATA, parser_for, tagvec, timed, verdict
from zsl.arrays import normalise_rows

TARGETS = {"cpu": 1.3, "cuda": 2}
PLAIN_LOOP = """
import sys, numpy, timm, torch, torchvision

folder, name, device, threads = sys.argv[1:]
torch.set_num_threads(int(threads))
model = timm.create_model(name, pretrained=True, num_classes=0).eval().to(device)
transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
images = torchvision.datasets.ImageFolder(f"{folder}/images", transform)
loader = torch.utils.data.DataLoader(
    images, batch_size=64, num_workers=int(threads), pin_memory=device == "cuda"
)
with torch.inference_mode():
    rows = [model(batch.to(device)).cpu() for batch, _ in loader]
numpy.save(f"{folder}/plain.npy", torch.cat(rows).numpy())
"""


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--backbone", default="resnet50.a1_in1k")
    parser.add_argument("--device", choices=TARGETS, default="cpu")
    parser.add_argument("--copies", type=int, help="[default: 8 on a CPU, 400 on a GPU]")
    arguments = parser.parse_args()
    name, device, threads = arguments.backbone, arguments.device, str(arguments.threads)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for copy in range(arguments.copies or (8 if device == "cpu" else 400)):
            for images in (DATA / "images").iterdir():
                shutil.copytree(images, folder / f"images/{copy:04}{images.name}")
        flags = f"--backbone={name}", f"--device={device}", f"--threads={threads}"
        tagvec(folder, "features", next(folder.glob("images/*")), "--out=warm.npz", *flags)
        command = [sys.executable, "-c", PLAIN_LOOP, scratch, name, device, threads]
        _, peer = timed(lambda: subprocess.run(command, check=True))
        own = tagvec(folder, "features", "images", "--out=own.npz", *flags)
        plain, ours = np.load(folder / "plain.npy"), np.load(folder / "own.npz")["features"]

    cosine = (normalise_rows(plain) * normalise_rows(ours)).sum(axis=1).min()
    print(f"{len(ours):,} images, {name}, {device}, {threads} threads; lowest cosine {cosine:.6f}")
    print(f"plain timm: {peer:.1f} s\ntagvec: {own}")
    sys.exit(not (verdict(peer, own.seconds, TARGETS[device]) and cosine > 0.999))


if __name__ == "__main__":
    main()
