fn main() -> Result<(), lanelift::Error> {
    lanelift::Build::new().file("src/particles.ispc").compile("particles")
}
