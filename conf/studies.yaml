defaults:
  - _self_
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

output_dir: null
overwrite: false
figures: png
worker: 0

# Filled in from study=... and from the settings that are meant for the runs.
name: all
subfolders: false
settings: "[]"

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S}_study_${unique:}
    subdir: ""
  job:
    name: torchtopics-study
    chdir: false
  help:
    template: |
      Run a study: grids of fits, one table, figures and verdicts.

        python -m torchtopics.study study=quick
        python -m torchtopics.study study=alpha dataset=file dataset.path=reviews.csv
        python -m torchtopics.study study=mine.yaml output_dir=mine figures=svg
        python -m torchtopics.study -m worker=0,1 hydra/launcher=joblib

      Without study=, all of the papers' studies run. The same output_dir resumes.
      Any setting of python -m torchtopics.run replaces the grids' values for that key.

      $APP_CONFIG_GROUPS
