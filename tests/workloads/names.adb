--  An overloaded procedure in a nested package, and an operator.
procedure Names is
   type Count is mod 2 ** 64;
   Sum : Count := 0 with Volatile;

   package Dock is
      type Crate is record
         Turns : Count;
      end record;
      procedure Load_Ship (Turns : Boolean) with No_Inline;
      procedure Load_Ship (Turns : Count) with No_Inline;
      function "+" (Left, Right : Crate) return Count with No_Inline;
   end Dock;

   package body Dock is
      procedure Load_Ship (Turns : Boolean) is null;

      procedure Load_Ship (Turns : Count) is
      begin
         for Turn in 1 .. Turns loop
            Sum := Sum + Turn;
         end loop;
      end Load_Ship;

      function "+" (Left, Right : Crate) return Count is
      begin
         Load_Ship (Left.Turns + Right.Turns);
         return Sum;
      end "+";
   end Dock;

   use Dock;
begin
   Sum := Crate'(Turns => 100_000_000) + Crate'(Turns => 100_000_000);
end Names;
