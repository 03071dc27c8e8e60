#!/usr/bin/env bash
# Runs a shell command on an emulated processor with AVX-512, in a copy of a folder.
#
#   scripts/bochs.sh KERNEL FOLDER COMMAND
#
# KERNEL is any x86-64 Linux image with a serial console, such as /boot/vmlinuz-* from Debian's
# linux-image-cloud-amd64. BOCHS_CPU chooses the processor: corei7_icelake_u, or corei7_skylake_x.
# On Debian: apt install bochs bochs-term busybox-static cpio genisoimage isolinux syslinux-common
set -euo pipefail
kernel=$1 folder=$2 command=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/root/{bin,proc,dev,tmp} "$work/cd"

cp -r "$folder" "$work/root/job"
cp "$(command -v busybox)" "$work/root/bin/"
for library in libc.so.6 libm.so.6 libgcc_s.so.1 libstdc++.so.6; do
    install -D "/lib/x86_64-linux-gnu/$library" "$work/root/lib/x86_64-linux-gnu/$library"
done
install -D /lib64/ld-linux-x86-64.so.2 "$work/root/lib64/ld-linux-x86-64.so.2"
printf '%s\n' "$command" >"$work/root/command"
cat >"$work/root/init" <<'END'
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
cd /job
echo "== start"
sh /command
echo "== exit $?"
sleep 1
poweroff -f
END
chmod +x "$work/root/init"
(cd "$work/root" && find . | cpio --quiet -o -H newc) >"$work/cd/initrd"

cp "$kernel" "$work/cd/linux"
cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 "$work/cd/"
# Bochs misreports the sizes of compacted register state and of protection keys, and Linux then turns AVX off.
echo "default linux initrd=initrd console=ttyS0,115200 quiet mitigations=off nokaslr clearcpuid=xsaves,xsavec,pku,fsrm panic=-1" \
    >"$work/cd/isolinux.cfg"
genisoimage -quiet -o "$work/cd.iso" -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table "$work/cd"
cat >"$work/bochsrc" <<END
megs: 1024
cpu: model=${BOCHS_CPU:-corei7_icelake_u}, ips=200000000, reset_on_triple_fault=0
ata0-master: type=cdrom, path=$work/cd.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=$work/console
display_library: term
speaker: enabled=0
sound: driver=dummy
log: $work/log
END

# Debian's build starts in its debugger.
echo continue >"$work/debugger"
TERM=vt100 bochs -q -f "$work/bochsrc" -rc "$work/debugger" </dev/null >"$work/screen" 2>&1 || true
grep -q '^== exit' "$work/console" || { tail -n 30 "$work"/{screen,log,console} >&2; exit 1; }
tr -d '\r' <"$work/console" | sed -n '/^== start/,/^== exit/p'
grep -q '^== exit 0' "$work/console"
