"""Train in unmodified Sample Factory, and print the frames per second as JSON.

    python benchmarks/stock.py yardstick|paper SECONDS CPUS

Run it with the Python of an environment that meets Sample Factory's own requirements.

The yardstick is Sample Factory's own ViZDoom example, with a worker for each CPU and any GPU.
`paper` is the same with the published network as a plain PyTorch module, at 160×120 and batch 2048.
"""

import json
import os
import sys
import time

import torch
from sample_factory.algo.runners.runner import AlgoObserver, Runner
from sample_factory.algo.utils.context import global_model_factory
from sample_factory.model.encoder import Encoder
from sample_factory.train import make_runner
from sf_examples.vizdoom.train_vizdoom import parse_vizdoom_cfg, register_vizdoom_components
from torch import Tensor, nn

YARDSTICK = "--env doom_health_gathering --num_envs_per_worker 8"
PAPER = "--res_w 160 --res_h 120 --batch_size 2048 --rnn_size 128"


class PaperEncoder(Encoder):
    def __init__(self, cfg: object, observation_space: object) -> None:
        super().__init__(cfg)
        self.layers = nn.Sequential(
            *(nn.Conv2d(3, 16, 3), nn.ELU(), nn.AvgPool2d(3, ceil_mode=True)),
            *(nn.Conv2d(16, 32, 3), nn.ELU(), nn.AvgPool2d(3, ceil_mode=True)),
            *(nn.Conv2d(32, 32, 1), nn.ELU()),
            *(nn.Conv2d(32, 64, 4), nn.ELU(), nn.MaxPool2d(4, ceil_mode=True), nn.Flatten()),
            *(nn.Linear(768, 128), nn.ELU(), nn.Linear(128, 128), nn.ELU(), nn.Linear(128, 128)),
        )

    def forward(self, observations: dict[str, Tensor]) -> Tensor:
        return self.layers(observations["obs"])

    def get_out_size(self) -> int:
        return 128


class Stopwatch(AlgoObserver):
    """Times whole learning steps after the first, as `visforage train` does."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.times: list[float] = []

    def on_training_step(self, runner: Runner, training_iteration_since_resume: int) -> None:
        if not runner.stopped:
            self.times.append(time.monotonic())
            if len(self.times) > 2 and self.times[-1] - self.times[0] > self.seconds:
                runner._stop_training()


def main() -> None:
    network, seconds, cpus = sys.argv[1], float(sys.argv[2]), sys.argv[3]
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    device = "gpu" if torch.cuda.is_available() else "cpu"
    machine = f"--device {device} --num_workers {cpus}"
    sys.argv[1:] = f"{YARDSTICK} {machine} {PAPER if network == 'paper' else ''}".split()
    register_vizdoom_components()
    if network == "paper":
        global_model_factory().register_encoder_factory(PaperEncoder)
    cfg, runner = make_runner(parse_vizdoom_cfg())
    runner.register_observer(watch := Stopwatch(seconds))
    if runner.init() or runner.run():
        sys.exit("Sample Factory failed")
    frames = (len(watch.times) - 1) * cfg.batch_size * cfg.num_batches_per_epoch * cfg.env_frameskip
    print(json.dumps({"frames_per_second": frames / (watch.times[-1] - watch.times[0])}))


if __name__ == "__main__":
    main()
