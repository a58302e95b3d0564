//! Reads processes through libproc and `sysctl`. Neither needs a permission for the user's own processes.

use std::ffi::{OsString, c_char, c_int};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::time::{Duration, UNIX_EPOCH};

use super::{Process, strings};

/// This is more than the kernel allows.
const MAX_PROCESSES: usize = 1 << 15;
/// The kernel's limit for the arguments and the variables together.
const MAX_COMMAND_BYTES: usize = 1 << 20;

pub fn ids() -> Vec<i32> {
    let mut ids = vec![0_i32; MAX_PROCESSES];
    let size = size_of_val(&ids[..]) as c_int;
    // SAFETY: The call writes at most `size` bytes.
    let count = unsafe { libc::proc_listallpids(ids.as_mut_ptr().cast(), size) };
    ids.truncate(usize::try_from(count).unwrap_or_default());
    ids
}

/// # Safety
///
/// `T` must be the C struct that the kernel fills in for this `flavor`.
unsafe fn info<T>(id: i32, flavor: c_int) -> Option<T> {
    let mut info = MaybeUninit::<T>::zeroed();
    let size = size_of::<T>() as c_int;
    // SAFETY: The call writes at most `size` bytes, and the struct is used only if it wrote them all.
    unsafe { (libc::proc_pidinfo(id, flavor, 0, info.as_mut_ptr().cast(), size) == size).then(|| info.assume_init()) }
}

fn until_zero(text: &[c_char]) -> Vec<u8> {
    text.iter().map(|byte| *byte as u8).take_while(|byte| *byte != 0).collect()
}

pub fn process(id: i32) -> Option<Process> {
    const NO_DEVICE: u32 = u32::MAX;
    const MINOR_NUMBER: u32 = 0xff_ffff;
    // SAFETY: This is the flavor's struct.
    let info: libc::proc_bsdinfo = unsafe { info(id, libc::PROC_PIDTBSDINFO) }?;
    if info.pbi_status == libc::SZOMB {
        return None;
    }
    let terminal = (info.e_tdev != NO_DEVICE).then(|| format!("/dev/ttys{:03}", info.e_tdev & MINOR_NUMBER).into());
    Some(Process {
        id,
        parent: info.pbi_ppid as i32,
        name: String::from_utf8_lossy(&until_zero(&info.pbi_comm)).into_owned(),
        started: UNIX_EPOCH + Duration::from_secs(info.pbi_start_tvsec) + Duration::from_micros(info.pbi_start_tvusec),
        start_ticks: None,
        terminal,
    })
}

#[derive(Default)]
struct Command {
    arguments: Vec<String>,
    variables: Vec<String>,
}

/// The kernel returns the number of arguments, the path of the executable, the arguments and then the variables.
fn command(id: i32) -> Command {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, id];
    let mut buffer = vec![0_u8; MAX_COMMAND_BYTES];
    let mut size = buffer.len();
    // SAFETY: The call writes at most `size` bytes, and then sets `size` to their number.
    let outcome =
        unsafe { libc::sysctl(name.as_mut_ptr(), 3, buffer.as_mut_ptr().cast(), &raw mut size, null_mut(), 0) };
    if outcome != 0 {
        return Command::default();
    }
    let Some((count, rest)) = buffer[..size].split_first_chunk() else { return Command::default() };
    let mut words = strings(rest).skip(1);
    let arguments = words.by_ref().take(u32::from_ne_bytes(*count) as usize).collect();
    Command { arguments, variables: words.collect() }
}

pub fn arguments(id: i32) -> Vec<String> {
    command(id).arguments
}

pub fn variables(id: i32) -> Vec<String> {
    command(id).variables
}

pub fn directory(id: i32) -> Option<PathBuf> {
    // SAFETY: This is the flavor's struct.
    let info: libc::proc_vnodepathinfo = unsafe { info(id, libc::PROC_PIDVNODEPATHINFO) }?;
    Some(OsString::from_vec(until_zero(info.pvi_cdir.vip_path.as_flattened())).into())
}
