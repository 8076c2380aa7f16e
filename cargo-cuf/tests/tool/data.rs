//! A program reads a data file alike however it was saved, or says why it cannot.

use crate::support::Folder;

const READER: &str = "character(8) :: how, name
real :: x(2)
namelist /cfg/ n, x, name
call get_command_argument(1, how)
open(10, file='in', status='old')
if (how == 'namelist') read(10, nml=cfg)
do while (how /= 'namelist')
  if (how == 'list') read(10, *, end=8) n, x, name
  if (how == 'format') read(10, '(i2, 2f5.1, 1x, a)', end=8) n, x, name
  print 9, n, x, name
end do
print 9, n, x, name
stop
8 backspace(10); backspace(10); backspace(10)
read(10, *) n
print '(i0)', n
9 format(i0, 2f5.1, 1x, a)
end
";

const TABLE: &str = " 1  1.5 -2.5 café\n 2  3.5  4.5 b\n 3  5.5  6.5 c\n";
const GROUP: &str = "&cfg ! it's\n n = 1\n x = 1.5, -2.5\n name = 'café'\n/\n";

#[test]
fn data_is_read_as_it_looks() {
    let folder = Folder::new();
    folder.write("reader.f90", READER).run("cargo cuf build reader.f90").exits(0);
    let first = "1  1.5 -2.5 café   \n";
    let rows = format!("{first}2  3.5  4.5 b       \n3  5.5  6.5 c       \n2\n");
    for (how, clean, expected) in
        [("list", TABLE, &*rows), ("format", TABLE, &rows), ("namelist", GROUP, first)]
    {
        let read = |bytes: &[u8]| folder.write_bytes("in", bytes).run(&format!("./reader {how}"));
        for saved in [
            clean.to_owned(),
            clean.replace('\n', "\r\n"),
            clean.replace('\n', "\r"),
            clean.replacen('\n', "\r", 1),
            clean.trim_end().to_owned(),
            format!("\u{feff}{clean}"),
        ] {
            assert_eq!(read(saved.as_bytes()).exits(0).stdout, expected, "{how} {saved:?}");
        }
        read(format!("{clean}\x1a").as_bytes()).exits(0).prints(first);
        let wide: Vec<_> =
            format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        read(&wide).exits(2).says("The file is UTF-16");
        read(clean.replace('-', "−").as_bytes()).exits(2).says("a typographic dash (U+2212)");
        read(clean.replace(" -", "\u{a0}-").as_bytes()).exits(2).says("an odd blank (U+00A0)");
    }
    folder.write("in", &GROUP.replace("'café'", "‘café’"));
    folder.run("./reader namelist").exits(2).says("a typographic quote (U+2018)");
}
