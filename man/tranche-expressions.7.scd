tranche-expressions(7)

# NAME

tranche-expressions - the expressions of job files

# DESCRIPTION

The language is a small part of SQL's. Keywords and functions may be in any
letter case. Types are checked before a job runs.

The types are *string*, *integer*, *decimal* (exact, up to 38 digits), *float*,
*boolean*, *date* and *timestamp*. An integer widens to a decimal, and either to
a float. Text of no declared type, such as a literal, an item or an undeclared
output, becomes what its use needs. If it cannot, or on an overflow or a division
by zero, the step fails with the code *value*; in a pipeline, the row is bad.

A missing value is *NULL*. It passes through operators as in SQL, and counts as
false in a condition.

# NAMES

_NAME_, *params.*_NAME_
	A parameter. In a pipeline a plain name is a column, in double quotes if it
	has spaces.

*steps.*_NAME_*.*_OUTPUT_
	An output of a step that has run before. Every step also has *status*,
	*error* (the code), *reason*, *exit_code*, *approver*, *comment* and *turns*.

*state.*_KEY_
	What *set-state* has saved.

*item*, *index*
	In a loop. The first turn's index is 1.

*error.code*, *error.message*, *error.step*
	In a *catch*, a *finally* or a *rollback*.

*batch.id*, *batch.attempt*, *batch.submitted*
	Unlike *now()*, the last is the same after a restart.

# OPERATORS AND FUNCTIONS

Each line below is an expression and its value.

## Numbers

Division is not cut to an integer. It is exact to 12 more places than the
dividend has. Halves round away from zero.

```
0.1 + 0.2 * 2 - 0.05                                => 0.45
7 / 2                                               => 3.5
-7 % 2                                              => -1
round(2.675, 2)                                     => 2.68
floor(-1.5) + ceil(1.2) + abs(-3)                   => 3
least(3, 1.5) || ' ' || greatest('a', 'b')          => 1.5 b
CAST('010' AS integer) + 1e2                        => 110
```

## Conditions

```
1 <> 2 AND NOT (2 <= 1 OR NULL IS NOT NULL)         => true
'FR' IN ('DE', 'FR') AND 5 NOT BETWEEN 1 AND 4      => true
'a.csv' LIKE '_.c%' AND 'A' ILIKE 'a'               => true
'ab12' REGEXP '[0-9]+$'                             => true
CASE WHEN 0 = 0 THEN 0 ELSE 1 / 0 END               => 0
CASE 2 WHEN 1 THEN 'one' WHEN 2 THEN 'two' END      => two
coalesce(nullif('x', 'x'), 'it''s null')            => it's null
```

## Text

Positions count characters from 1. Regular expressions are those of PCRE.

```
concat('a', NULL, 1) || upper('b') || lower('C')    => a1Bc
length(trim(' né ')) || ltrim(' a') || rtrim('b ')  => 2ab
substr('abcde', 2, 3) || left('xy', 1)              => bcdx
right('xy', 1) || replace('a-b', '-', '+')          => ya+b
strpos('abc', 'c') || split_part('a,b', ',', 2)     => 3b
lpad(7, 3, '0') || rpad('a', 2, '.')                => 007a.
contains('abc', 'b') AND starts_with('ab', 'a')     => true
ends_with('ab', 'a') OR regexp_matches('a', 'b')    => false
regexp_extract('in-42.csv', '-([0-9]+)', 1)         => 42
regexp_replace('a1', '[0-9]', '#')                  => a#
```

## Paths

```
dirname('/in/a.csv') || ' ' || basename('/in/a.csv') => /in a.csv
stem('/in/a.csv') || ' ' || extension('a.csv')      => a csv
file_exists('/dev/null') AND file_size('/dev/null') = 0 => true
```

## Dates

The parts of a timestamp are in the local time zone. Monday is weekday 1.

```
DATE '2027-03-01' - 1                               => 2027-02-28
add_days(today(), 3) - date(now())                  => 3
add_months(DATE '2027-01-31', 1)                    => 2027-02-28
month_end('2028-02-10') - month_start('2028-02-10') => 28
year('2027-01-03') + month('2027-01-03')            => 2028
day('2027-01-03') || ' ' || weekday('2027-01-03')   => 3 7
hour(add_seconds(TIMESTAMP '2027-01-03 22:59', 60)) => 23
minute('2027-01-03 22:59')                          => 59
strftime(DATE '2027-01-03', '%Y%m%d')               => 20270103
```

# SEE ALSO

*tranche.job*(5), *tranche-pipelines*(7)
