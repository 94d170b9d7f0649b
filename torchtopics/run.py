"""The command line: ``python -m torchtopics.run model=lda task=retrieval alpha=0.5``."""

import sys

import hydra
from omegaconf import DictConfig

from torchtopics.experiment.arguments import CONF, register_resolvers
from torchtopics.experiment.launch import checked_arguments, run_job


@hydra.main(version_base="1.3", config_path=str(CONF), config_name="config")
def _job(config: DictConfig) -> float | None:
    return run_job(config)


def main() -> None:
    register_resolvers()
    sys.argv[1:] = checked_arguments(sys.argv[1:])
    _job()


if __name__ == "__main__":
    main()
