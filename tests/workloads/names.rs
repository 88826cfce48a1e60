mod shapes {
    pub struct Grid<T>(pub T);

    #[inline(always)]
    fn mix(value: u64) -> u64 {
        (value ^ (value >> 7)).wrapping_mul(0x9e37_79b9_7f4a_7c15) // the hot line
    }

    impl<T: Copy + Into<u64>> Grid<T> {
        #[inline(never)]
        pub fn relax(&self) -> u64 {
            let mut value: u64 = self.0.into();
            let mut turns = 0;
            while turns < 200_000_000 {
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
