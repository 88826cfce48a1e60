mod shapes {
    pub struct Grid<T>(pub T);

    // A sample lands after the slow instruction, so the last product's time may go to the caller.
    // With eight of them, most of it stays here on any CPU. They wrap, since -O checks no overflow.
    #[inline(always)]
    fn mix(v: u64) -> u64 {
        const K: u64 = 0x9e37_79b9_7f4a_7c15;
        (((((((v * K ^ 1) * K ^ 2) * K ^ 3) * K ^ 4) * K ^ 5) * K ^ 6) * K ^ 7) * K ^ 8
    }

    impl<T: Copy + Into<u64>> Grid<T> {
        #[inline(never)]
        pub fn relax(&self) -> u64 {
            let mut value: u64 = self.0.into();
            let mut turns = 0;
            while turns < 40_000_000 {
                value = mix(value);
                turns += 1;
            }
            value
        }
    }
}

fn main() {
    println!("{}", shapes::Grid(std::env::args().count() as u32).relax());
}
