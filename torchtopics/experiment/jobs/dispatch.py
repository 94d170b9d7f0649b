"""One run: check its folder, take a device, and train a model or apply one."""

from torchtopics.core.ops.selection import select_threads
from torchtopics.core.threads import threads
from torchtopics.experiment.config.settings import Settings
from torchtopics.experiment.devices import own_device
from torchtopics.experiment.jobs.rank import rank
from torchtopics.experiment.jobs.train import TrainingRun
from torchtopics.experiment.jobs.transform import Transforming
from torchtopics.experiment.output.folder import check_folder
from torchtopics.report.cautions import gathering_cautions


def run(settings: Settings, overrides: list[str], board_name: str = "") -> dict[str, float]:
    check_folder(settings)
    backend = "numba" if settings.model.get("sampler") == "collapsed" else settings.backend
    with (
        own_device(settings.device, backend) as device,
        gathering_cautions() as cautions,
        threads(select_threads(settings.n_jobs)),
    ):
        if settings.task["name"] == "rank":
            return rank(settings, overrides, device)
        if settings.transforming:
            return Transforming(settings, overrides, device, cautions).run()
        return TrainingRun(settings, overrides, device, board_name).run(cautions)
