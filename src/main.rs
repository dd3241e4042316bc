#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    // On Windows the main thread has 1 MiB, too little for the engine's futures.
    let thread = std::thread::Builder::new().stack_size(16 << 20);
    let run = thread.spawn(|| helmdrift::command::run(std::env::args_os().collect()));
    std::process::exit(run.ok().and_then(|run| run.join().ok()).map_or(2, i32::from));
}
