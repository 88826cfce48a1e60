(* Time in OCaml's own code, on its own stack, and in the collector, on the thread's. *)
module Numbers = Map.Make (Int)

let () =
  let numbers = ref Numbers.empty in
  for i = 1 to 500_000 do
    numbers := Numbers.add (Hashtbl.hash i) i !numbers
  done;
  exit (if Numbers.is_empty !numbers then 1 else 0)
