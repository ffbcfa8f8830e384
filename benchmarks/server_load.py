"""The server's speed, and 32 clients during a publish, a rollback and a withdrawal."""

import asyncio
import hashlib
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import aiohttp

from benchmarks.measure import parser_for, sample_pairs, tagvec
from pipeline.classes import imagenet

CLIENTS = 32
PORT = 8765
URL = f"http://127.0.0.1:{PORT}"
PUBLISH = ("--classes=names.txt", "--to=releases", "--rows=none")


async def post(session: aiohttp.ClientSession, names: list[str]) -> tuple[int, bytes, float]:
    started = time.perf_counter()
    async with session.post(f"{URL}/v1/names/prototypes", json={"classes": names}) as reply:
        return reply.status, await reply.read(), time.perf_counter() - started


async def megabytes(session: aiohttp.ClientSession) -> int:
    async with session.get(f"{URL}/metrics") as reply:
        lines = (await reply.text()).splitlines()
    [line] = [each for each in lines if each.startswith("process_resident_memory_bytes")]
    return round(float(line.split()[1]) / 1e6)


async def measure(home: Path, lists: list[list[str]], seconds: float) -> None:
    statuses: Counter[int] = Counter()
    times: list[float] = []
    answers: defaultdict[tuple[bytes, int], set[bytes]] = defaultdict(set)  # by version and list

    async def client(number: int) -> None:
        while time.monotonic() < end:
            status, body, took = await post(session, lists[number])
            statuses[status] += 1
            times.append(took)
            answers[body.partition(b",")[0], number].add(hashlib.sha1(body).digest())

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        alone = median([(await post(session, names))[2] for names in lists])
        command = tagvec(home, "prototypes", "new.txt", "--vectors=releases/names", "--out=p.npz")
        print(f"100 new names: {1000 * alone:.0f} ms; the command: {command.seconds:.2f} s")

        end = time.monotonic() + seconds
        clients = asyncio.gather(*map(client, range(CLIENTS)))
        memory = []
        for change in (
            ("publish", "second", *PUBLISH),
            ("rollback", "releases/names"),
            ("promote", "releases/names/v2"),
            ("withdraw", "releases/names/v2", "--reason=test"),
        ):
            await asyncio.sleep(seconds / 6)
            memory.append(await megabytes(session))
            await asyncio.to_thread(tagvec, home, *change)
        await clients
        memory.append(await megabytes(session))
        p99 = quantiles(times, n=100)[-1]
        print(f"{len(times) / seconds:.0f} requests a second, p99 {1000 * p99:.0f} ms, {statuses}")
        print(f"versions: {sorted({version for version, _ in answers})}; MB: {memory}")
        print(f"mixed answers: {sum(len(each) > 1 for each in answers.values())}")

        burst = await asyncio.gather(*(post(session, lists[0]) for _ in range(300)))
        refused = [took for status, _, took in burst if status == 503]
        print(f"of 300 at once, {len(refused)} got 503, after {1000 * median(refused):.0f} ms")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    seconds = parser.parse_args().seconds
    names = list(dict.fromkeys(text.split(",")[0] for text in imagenet.lemmas().values()))
    lists = [names[start::200][:100] for start in range(CLIENTS + 1)]
    with TemporaryDirectory() as folder:
        home = Path(folder)
        pairs = sample_pairs(home)
        (home / "names.txt").write_text("tiger\nhorse\nbridge\nflower")
        (home / "new.txt").write_text("\n".join(lists[0]))
        for seed, out in enumerate(("first", "second")):
            tagvec(home, "train", pairs, "--model=word2vec", f"--seed={seed}", f"--out={out}")
        tagvec(home, "publish", "first", *PUBLISH)
        command = [sys.executable, "-m", "pipeline", "serve", "releases", f"--port={PORT}"]
        with subprocess.Popen(command, cwd=home, stderr=subprocess.PIPE) as server:
            assert server.stderr
            server.stderr.readline()  # it listens once it has said so
            try:
                asyncio.run(measure(home, lists, seconds))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
