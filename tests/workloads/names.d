// A method of a template, and a function that is inlined into it.
module shop;
import core.volatile;

pragma(inline, true) void count(ulong* sum, ulong by)
{
    static foreach (step; 0 .. 8)
        volatileStore(sum, volatileLoad(sum) * by + step);
}

struct Till(T)
{
    pragma(inline, false) ulong total(T turns) const
    {
        ulong sum;
        foreach (turn; 0 .. turns)
            count(&sum, turn);
        return sum;
    }
}

int main()
{
    return Till!long().total(20_000_000) == 1;
}
