"""One run: check its folder, take a device, and train a model or apply one."""

from pathlib import Path

from torchtopics.errors import InputError
from torchtopics.experiment import outputs
from torchtopics.experiment.config import Config
from torchtopics.experiment.devices import own_device
from torchtopics.experiment.training import Training
from torchtopics.experiment.transforming import transform


def run(config: Config, overrides: list[str]) -> dict[str, float]:
    wanted = config["resume"] or config["output_dir"]
    if (
        config["resume"]
        and config["output_dir"]
        and Path(config["resume"]).resolve() != Path(config["output_dir"]).resolve()
    ):
        raise InputError("A resumed run continues in its own folder, so output_dir would do nothing.")
    folder = Path(wanted).expanduser() if wanted else None
    if not config["resume"]:
        outputs.check_folder(folder or Path("outputs", "new"), config["overwrite"])
    backend = "numba" if config["model"].get("sampler") == "collapsed" else config["backend"]
    with own_device(config["device"], backend) as device:
        if config["task"]["name"] == "transform":
            return transform(config, overrides, folder, device)
        return Training(config, overrides, folder, device).run()
