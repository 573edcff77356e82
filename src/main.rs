fn main() -> std::process::ExitCode {
    pairtrial::internal::main()
}
