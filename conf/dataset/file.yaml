name: file
path: null
format: null
text_column: null
label_column: null
id_column: null
encoding: null
delimiter: null
quote: null
header: null
sheet: null
column_types: null # such as {session: text, date: "%d.%m.%y"}
day_first: null
where: null # keep the rows with these values, such as {lang: [en, de]}
sample: null # keep a uniform sample of so many rows
vocabulary: null
query_format: null
query_text_column: null
query_id_column: null
query_encoding: null
query_delimiter: null
query_quote: null
query_header: null
query_sheet: null
qrels: null
cache: null
