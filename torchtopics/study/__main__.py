"""The command line: ``python -m torchtopics.study study=alpha``."""

import sys

import hydra
from omegaconf import DictConfig

from torchtopics.experiment.config.arguments import CONF, register_resolvers
from torchtopics.study.launch import run_study, split_arguments


@hydra.main(version_base="1.3", config_path=str(CONF), config_name="studies")
def _job(config: DictConfig) -> None:
    run_study(config)


if __name__ == "__main__":
    register_resolvers()
    sys.argv[1:] = split_arguments(sys.argv[1:])
    _job()
