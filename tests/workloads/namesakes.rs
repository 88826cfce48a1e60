// Pairs of functions with one short name. The second of each takes three times as long. Their
// lines are all in one macro.
use std::future::Future;
use std::task::{Context, Wake, Waker};

extern "C" {
    fn clock() -> std::os::raw::c_long;
}

// Debian 12's rustc has no std::hint::black_box.
#[inline(always)]
fn black_box<T: Copy>(value: T) -> T {
    unsafe { std::ptr::read_volatile(&value) }
}

macro_rules! spin {
    ($ms:expr, $salt:expr) => {{
        let until = unsafe { clock() } + $ms * 1000;
        while unsafe { clock() } < until {
            for turn in 0..300_000u64 {
                black_box(turn ^ $salt);
            }
        }
    }};
}

async fn fetch() {
    spin!(40, 1)
}

async fn store() {
    spin!(120, 2)
}

#[inline(never)]
fn finish(future: impl Future<Output = ()>) {
    struct Idle;
    impl Wake for Idle {
        fn wake(self: std::sync::Arc<Self>) {}
    }
    let waker = Waker::from(std::sync::Arc::new(Idle));
    let _ = Box::pin(future).as_mut().poll(&mut Context::from_waker(&waker));
}

#[inline(never)]
fn apply(work: &dyn Fn()) {
    black_box(work)()
}

fn main() {
    finish(async {
        fetch().await;
        store().await
    });
    apply(&|| spin!(40, 3));
    apply(&|| spin!(120, 4));
}
