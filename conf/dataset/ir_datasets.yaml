name: ir_datasets
id: null
