"""The gate benchmark's workload under pyperf's defaults: one pass over a manifest."""

from pathlib import Path

import pyperf

from asrbench import Decoding
from asrbench.adapters.elastic import Elastic
from asrbench.data.audio import decode, resample
from asrbench.data.dataset import load_dataset
from asrbench.data.spec import DatasetSpec


def main() -> None:
    runner = pyperf.Runner(
        add_cmdline_args=lambda cmd, args: cmd.extend([args.manifest, args.checkpoint])
    )
    runner.argparser.add_argument("manifest")
    runner.argparser.add_argument("checkpoint")
    arguments = runner.parse_args()
    adapter, clips = Elastic({"checkpoint": arguments.checkpoint}, threads=1), []
    if arguments.worker:
        adapter.load()
        spec = DatasetSpec(name="demo", path=arguments.manifest)
        demo = load_dataset(spec, Path.cwd()).clips
        clips = [resample(*decode(clip.source), adapter.sample_rate) for clip in demo]
    runner.bench_func("elastic", lambda: [adapter.transcribe([c], Decoding()) for c in clips])


if __name__ == "__main__":
    main()
