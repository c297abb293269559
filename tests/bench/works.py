"""Each work on rows, as a pipeline and as its peers say it."""
from dataclasses import dataclass, field

NAMES = "id date customer country sku qty price note".split()
SQL_TYPES = {"integer": "BIGINT", "decimal": "DECIMAL(12,2)", "date": "DATE", "float": "DOUBLE"}
TYPES = {"qty": "integer", "price": "decimal"}
ORDERS = "./orders plain 5000000"
COMPACT = r's/": /":/g; s/, "/,"/g; s/"id":\([0-9]*\)/"id":"\1"/'
INPUTS = {
    "orders.csv": ORDERS,
    "small.csv": "./orders plain 100",
    "large.csv": "./orders plain 50000000",
    "customers.csv": "./orders customers 100000",
    "quoted.csv": "./orders quoted 4000000",
    "crlf.csv": "./orders crlf 5000000",
    "unicode.csv": "./orders unicode 4000000",
    "long.csv": "./orders long 250000",
    "wide.csv": "./orders wide 300000",
    "dirty.csv": f"{ORDERS} | sed '2~10s/,SKU-\\([0-9]*\\),[0-9]*,/,SKU-\\1,x,/'",
    "orders.csv.gz": f"{ORDERS} | gzip -1",
    "orders.jsonl": f"{ORDERS} | mlr --icsv --ojsonl cat | sed '{COMPACT}'",
    "orders.db": f"{ORDERS} >rows.csv; sqlite3 made.db '.import --csv rows.csv t'; cat made.db; rm made.db rows.csv",
    "parts/*.csv": "mkdir -p parts; for i in $(seq 1000 5999); do ./orders plain 200 >parts/$i.csv; done",
}


@dataclass
class Work:
    name: str
    stages: list
    # Over the views "t", of the input, and "c", of the customers.
    query: str = ""
    input: str = "orders.csv"
    output: str = "csv"
    types: dict = field(default_factory=TYPES.copy)
    miller: str = ""
    keys: dict = field(default_factory=dict)
    # Whether the peer keeps the order of the rows too.
    ordered: bool = True

    def job(self):
        kind = self.input.split(".")[-1]
        reader = {"read-jsonl" if kind == "jsonl" else "read-csv": {"path": self.input, "types": self.types}}
        if kind == "db":
            reader = {"read-sqlite": {"path": self.input, "table": "t"}}
        table = [{"name": "c", "read-csv": "customers.csv"}] if "JOIN c" in self.query else []
        writer = {f"write-{self.output.split('.')[0]}": f"ours.{self.output}"}
        if self.output == "db":
            writer = {"write-sqlite": {"path": "ours.db", "table": "t"}}
        return {"steps": [{"pipeline": [*table, {"name": "t", **reader}, *self.stages, writer], **self.keys}]}

    def duckdb(self, threads):
        """With the same types declared, and nothing left for it to detect."""
        names = NAMES + [f"c{n}" for n in range(8, 200) if self.input == "wide.csv"]
        columns = {name: SQL_TYPES.get(self.types.get(name), "VARCHAR") for name in names}
        dialect = "header = true, auto_detect = false, quote = '\"', escape = '\"'"
        rejects = ", store_rejects = true" if "rejects" in self.keys else ""
        source = f"read_csv('{self.input}', columns = {columns}, {dialect}{rejects})"
        if self.input.endswith(".jsonl"):
            source = f"read_json('{self.input}', columns = {columns}, format = 'newline_delimited')"
        customers = dict.fromkeys(["customer", "name", "segment"], "VARCHAR")
        table = f", c AS (FROM read_csv('customers.csv', columns = {customers}, {dialect}))"
        return (
            f"SET threads = {threads}; COPY (WITH t AS NOT MATERIALIZED (FROM {source})"
            f"{table if 'JOIN c' in self.query else ''} {self.query})"
            f" TO 'peer.{self.output}' (FORMAT {'json' if self.output == 'jsonl' else 'csv'});"
        )


def transform(name, **more):
    stages = [
        {"filter": "qty > 5 AND country IN ('DE', 'FR')"},
        {"derive": {"total": "qty * price"}},
        {"select": ["id", "date", "customer", "total"]},
    ]
    query = f"SELECT id, date, customer, qty * price total FROM t WHERE {stages[0]['filter']}"
    return Work(name, stages, query, **more)


def copy(name, **more):
    return Work(name, [], "FROM t", **more)


def group(name, by, **more):
    stages = [{"group": {"by": by, "compute": {"revenue": "sum(price)", "orders": "count(*)"}}}]
    query = f"SELECT {', '.join(by)}, sum(price) revenue, count(*) orders FROM t GROUP BY ALL"
    return Work(name, stages, query, ordered=False, **more)


def lookup(name, **more):
    stages = [{"lookup": {"table": "c", "key": ["customer"]}}]
    return Work(name, stages, "SELECT t.*, name, segment FROM t LEFT JOIN c USING (customer)", ordered=False, **more)


def sort(name, by, **more):
    return Work(name, [{"sort": by}], f"FROM t ORDER BY {', '.join(by)}", ordered=False, **more)


def distinct(name, by, **more):
    return Work(name, [{"select": by}, "distinct"], f"SELECT DISTINCT {', '.join(by)} FROM t", ordered=False, **more)


def derive(expression, query=None, **more):
    """The result is counted, so that writing it does not hide the function's time."""
    stages = [{"derive": {"x": expression}}, {"group": {"compute": {"n": "count(x)", "x": "max(x)"}}}]
    query = f"SELECT count(x) n, max(x) x FROM (SELECT {query or expression} x FROM t)"
    return Work(f"`{expression.replace('|', '&#124;')}`", stages, query, **more)


MAIN = [
    transform(
        "filter, derive, select",
        miller="filter '$qty > 5 && $country =~ \"^(DE|FR)$\"'"
        " then put '$total = fmtnum($qty * $price, \"%.2f\")' then cut -o -f id,date,customer,total",
    ),
    group("group by", ["country"], miller="stats1 -a sum,count -f price -g country"),
    lookup("lookup in 100,000 rows", miller="join -j customer -f customers.csv"),
    copy("CSV to JSON Lines", output="jsonl", miller="cat"),
    copy("JSON Lines to CSV", input="orders.jsonl", miller="cat"),
    sort("sort", ["customer", "price desc"], miller="sort -f customer -nr price"),
]
SMALL = transform("a 100-row file", input="small.csv", miller=MAIN[0].miller)
LOAD = copy("CSV into SQLite", output="db")

SHAPES = [
    copy("copy"),
    copy("copy, with all types declared", types={**TYPES, "id": "integer", "date": "date"}),
    copy("copy, 200 columns", input="wide.csv"),
    transform("filter, 200 columns", input="wide.csv"),
    copy("copy, notes of 1 KiB", input="long.csv"),
    copy("copy, every field quoted", input="quoted.csv"),
    copy("copy, CRLF", input="crlf.csv"),
    copy("copy, not ASCII", input="unicode.csv"),
    copy("notes of 1 KiB to JSON Lines", input="long.csv", output="jsonl"),
    transform("filter, from gzip", input="orders.csv.gz"),
    copy("copy, to gzip", output="csv.gz"),
    transform("filter, 5,000 small files", input="parts/*.csv"),
    transform("filter, a checkpoint every 10,000 rows", keys={"chunk": 10000}),
    copy("copy, a tenth rejected", input="dirty.csv", keys={"skip-limit": "20%", "rejects": "rejects.csv"}),
    group("group, 100,000 groups", ["customer"]),
    group("group, 5 million groups", ["customer", "sku"]),
    sort("sort by a number", ["price"]),
    sort("sort, notes of 1 KiB", ["note"], input="long.csv"),
    sort("sort, 200 columns", ["sku"], input="wide.csv"),
    distinct("distinct, 100,000 keys", ["customer"]),
    distinct("distinct, 5 million keys", ["customer", "sku"]),
    Work(
        "count(DISTINCT), avg, min and max",
        [{"group": {"by": ["country"], "compute": {"a": "count(DISTINCT sku)", "b": "min(date)", "c": "max(price)"}}}],
        "SELECT country, count(DISTINCT sku) a, min(date) b, max(price) c FROM t GROUP BY ALL",
        ordered=False,
    ),
    Work(
        "convert",
        [{"convert": {"date": "date", "id": "float"}}],
        "SELECT * REPLACE (date::DATE AS date, id::DOUBLE::BIGINT AS id) FROM t",
    ),
    Work("validate", [{"validate": ["qty > 0", "price < 1000"]}], "FROM t WHERE qty > 0 AND price < 1000"),
    Work("switch", [{"switch": {"few": "qty < 3", "many": "qty > 18"}}], "FROM t WHERE NOT (qty < 3 OR qty > 18)"),
    Work("sequence", [{"sequence": "n"}], "SELECT *, row_number() OVER () n FROM t"),
    Work("limit", [{"limit": 1000000}], "FROM t LIMIT 1000000"),
    Work("log", [{"log": {"rows": 1}}], "FROM t"),
    Work(
        "viewport",
        [{"viewport": {"column": "sku", "separator": "-", "stages": [{"derive": {"part": "lower(part)"}}]}}],
        "SELECT * REPLACE (array_to_string([lower(p) FOR p IN string_split(sku, '-')], '-') AS sku) FROM t",
    ),
    Work("a plugin, a row at a time", [{"initials": "sku"}], "SELECT *, upper(left(sku, 1)) initial FROM t"),
]

DATED = {"types": {**TYPES, "date": "date"}}
FUNCTIONS = [
    derive("qty * price + 1 - price"),
    derive("round(price / qty, 2)", "round(price / qty, 2)::DECIMAL(12,2)"),
    derive("floor(price) + ceil(price) + abs(qty % 7)"),
    derive("least(qty, 5) + greatest(qty, 5)"),
    derive("CAST(id AS integer)"),
    derive("round(CAST(price AS float) * 1.5)", "round(price::DOUBLE * 1.5)::BIGINT"),
    derive("CASE WHEN qty BETWEEN 3 AND 9 THEN sku ELSE coalesce(nullif(note, 'ok'), '-') END"),
    derive("note LIKE '%es%' OR sku ILIKE 'sku-1_3%'"),
    derive("regexp_matches(sku, '1[0-9]3$')"),
    derive("regexp_extract(sku, '-0*([0-9]+)', 1)"),
    derive("regexp_replace(sku, '-0*', '#')"),
    derive("concat(customer, qty) || sku"),
    derive("upper(note) || lower(sku)"),
    derive("upper(note) || length(note)", input="unicode.csv"),
    derive("trim(note) || ltrim(sku) || rtrim(sku)"),
    derive("substr(sku, 3, 4) || left(date, 4) || right(sku, 2)"),
    derive("replace(date, '-', '/')"),
    derive("strpos(sku, '7') || split_part(date, '-', 2)"),
    derive("lpad(id, 9, '0') || rpad(country, 4, '.')"),
    derive("contains(note, 'es') OR starts_with(sku, 'SKU-1') OR ends_with(sku, '7')"),
    derive("basename(sku)", "parse_filename(sku)"),
    derive(
        "year(date) + month(date) + day(date) + weekday(date)",
        "year(date) + month(date) + day(date) + isodow(date)",
        **DATED,
    ),
    derive("add_months(add_days(date, qty), 1)", "(date + qty::INTEGER + INTERVAL 1 MONTH)::DATE", **DATED),
    derive("month_end(date) - month_start(date)", "last_day(date) - date_trunc('month', date)::DATE", **DATED),
    derive("hour(add_seconds(CAST(date AS timestamp), qty * 999))", "hour(date + to_seconds(qty * 999))", **DATED),
    derive("strftime(date, '%d.%m.%Y')", **DATED),
]


def scaled(name):
    return [
        transform("filter, derive, select", input=name),
        sort("sort", ["customer", "price desc"], input=name),
        group("group, a group for nearly every row", ["customer", "sku"], input=name),
        distinct("distinct, a key for nearly every row", ["customer", "sku"], input=name),
        Work(
            "lookup in as many rows",
            [
                {"name": "all", "read-csv": name},
                {"from": "t", "lookup": {"table": "all", "key": ["id"], "columns": ["sku"], "prefix": "own_"}},
            ],
            input=name,
        ),
    ]
