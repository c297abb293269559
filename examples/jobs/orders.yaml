description: Load a supplier's orders
user: etl
lock: incoming
params:
  FILE: {type: path}
  LIMIT: {type: integer, default: 100}
steps:
  - name: load
    pipeline:
      - read-csv: {path: "${FILE}", types: {qty: integer, price: decimal}}
      - filter: qty > 0
      - derive:
          total: round(qty * price, 2)
      - write-sqlite: {path: /srv/shop.db, table: incoming, mode: replace}
    skip-limit: ${LIMIT}
    rejects: /srv/rejects/${basename(FILE)}
  - name: sign-off
    if: steps.load.rejected > 0
    approve: {message: "${steps.load.rejected} rows were rejected", group: finance}
  - name: publish
    run: [sqlite3, /srv/shop.db, INSERT OR REPLACE INTO orders SELECT * FROM incoming]
    repeatable: true
triggers:
  - queue: default
    file: {path: /srv/drop, match: "*.csv", done: /srv/done}
