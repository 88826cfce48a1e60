function fib(n) {
  return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

function strings() {
  const rows = [];
  for (let i = 0; i < 400000; i++) rows.push(JSON.stringify({ i, s: "x" + i }));
  return rows.sort().join().replace(/\d+3/g, "").length;
}

console.log(fib(39), strings());
