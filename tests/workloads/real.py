import json
import re


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


fib(33)
rows = [{"a": i, "b": str(i) * 3} for i in range(100000)]
for _ in range(3):
    re.findall(r"\d+3", json.dumps(sorted(rows, key=lambda row: row["b"])))
