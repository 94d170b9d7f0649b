defaults:
  - _self_
  - model: lda
  - dataset: scipy_docs
  - task: topics
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

# null takes the task's default, or else the model's.
n_topics: null # a number, or auto
max_iter: null
alpha: null
beta: null
n_chains: null
n_starts: null # quick fits that vote on the first topics: a number, or auto
seed_words: null
codebook: null # a sheet with the column name, and example, description or words
codebook_column: null # a column of the data that gives some texts their topic's name
covariates: null # a formula, such as "party + bs(date, df=5)"
seed: 0

by: null # columns to give each topic's share by, such as [party,date]
period: null # for dates: day, week, month, quarter, year or decade
cluster: auto # a column whose documents are not independent, such as speech; or none
weights: null # a column of survey weights
correlations: false
map: false # adds a map of the documents to the report, and writes documents.png
names: null # a topics.csv whose name or theme_name column you have edited
n_themes: null # by default about the square root of the number of topics
level: topics # or themes, to have the tables, findings and report of those
drop: null # topics that task=transform leaves out, such as [3,7]

device: auto
backend: auto
n_jobs: null
batch_size: null

data_dir: null
output_dir: null
overwrite: false
resume: null
repeat: null # the folder of a run to make again
warm_start: null
model_path: null
eval_every: null # 50, or less often if that would take over a tenth of the time
checkpoint_seconds: 60

doc_topics:
  format: csv # or parquet
  top: null # keep only this many topics of each document
  text: true
  reject: false # true gives the topic -1 to a text that no topic suits
  by_shard: false # with task=transform, a file under doc_topics/ for each file of the source

search:
  n_topics: null
  alpha: null
  metric: null

# null takes the data set's own setting.
dataset:
  language: null
  stop_words: null
  stem: null
  min_df: null
  max_df: null
  max_features: null
  tokenizer: null
  extra_stop_words: null
  phrases: null
  clean: null
  queries: null # a file, for task=rank
  embeddings: null # a .npy file with a row for each document

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S}_sweep_${unique:}
    subdir: ""
  callbacks:
    table:
      _target_: torchtopics.experiment.sweeps.Table
  job:
    name: torchtopics
    chdir: false
  help:
    template: |
      Train a topic model and score it on a task.

        python -m torchtopics.run model=lda task=retrieval alpha=0.5
        python -m torchtopics.run task=topics dataset=file dataset.path=reviews.csv
        python -m torchtopics.run -m task=clustering alpha=0.1,0.5 seed=0,1,2

      Choose with group=option (study is for python -m torchtopics.study):

      $APP_CONFIG_GROUPS
      Set with key=value or group.key=value. Add --help to a command to see its groups' keys.

      $CONFIG
