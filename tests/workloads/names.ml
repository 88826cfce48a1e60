(* An operator, and two functions without names. *)
let[@inline never] rec ( +++ ) sum turns = if turns = 0 then sum else (sum lxor turns) +++ (turns - 1)
let[@inline never] apply work = 1 + work 100_000_000
let first = apply (fun turns -> 1 + (0 +++ turns))
let second = apply (fun turns -> 2 + (1 +++ turns))
let () = print_int (first + second)
