"""The command line: ``python -m torchtopics.run model=lda task=retrieval alpha=0.5``."""

import sys

import hydra
from omegaconf import DictConfig

from torchtopics.experiment.config.arguments import CONF, register_resolvers
from torchtopics.experiment.launch import launch, run_job


@hydra.main(version_base="1.3", config_path=str(CONF), config_name="config")
def _job(config: DictConfig) -> float | None:
    return run_job(config)


def _hydra_main(arguments: list[str]) -> None:
    sys.argv[1:] = arguments
    _job()


def main() -> None:
    register_resolvers()
    launch(sys.argv[1:], _hydra_main)


if __name__ == "__main__":
    main()
