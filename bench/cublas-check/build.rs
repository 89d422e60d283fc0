fn main() {
    opsmith::build();
}
