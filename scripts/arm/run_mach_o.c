/* Runs a Mach-O executable for arm64 as a process of Linux, with the C library of Linux.
 *
 * usage: run_mach_o EXECUTABLE     It must be linked with `-fixup_chains -undefined dynamic_lookup`.
 *
 * That checks our relocations and Apple's calling convention without a Mac. The two conventions agree on the library's
 * functions, except for variadic ones, of which this knows only `printf`. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HEADER_BYTES = 32, MOST_FILE_BYTES = 1 << 28 };
enum { LC_SEGMENT_64 = 0x19, LC_MAIN = 0x80000028, LC_DYLD_CHAINED_FIXUPS = 0x80000034 };
enum { POINTERS_ARE_ADDRESSES = 2, PAGE_HAS_NO_CHAIN = 0xffff, PLAIN_IMPORTS = 1 };

struct Segment {
    uint32_t command, size;
    char name[16];
    uint64_t address, bytes, file_offset, file_bytes;
};

struct Fixups {
    uint32_t version, starts, imports, names, import_count, import_format;
};

struct SegmentStarts {
    uint32_t size;
    uint16_t page_bytes, pointer_format;
    uint64_t offset;
    uint32_t unused;
    uint16_t page_count, pages[];
};

static void fail(const char *message, const char *detail) {
    fprintf(stderr, "run_mach_o: %s%s\n", message, detail);
    exit(2);
}

/* Apple's variadic arguments are all on the stack, as are those of a `va_list` whose registers are used up. */
int printf_from_stack(const char *format, void *stack) {
    va_list arguments = {.__stack = stack};
    return vprintf(format, arguments);
}
void apple_printf(void);
__asm__(".text\napple_printf:\n mov x1, sp\n b printf_from_stack");

/* What Clang calls to touch the pages of a large frame. The stack of Linux grows without that. */
void probe_stack(void);
__asm__(".text\nprobe_stack:\n ret");

static char *find(const char *name) {
    if (!strcmp(name, "printf"))
        return (char *)apple_printf;
    if (!strcmp(name, "__chkstk_darwin"))
        return (char *)probe_stack;
    char *address = dlsym(RTLD_DEFAULT, strcmp(name, "__stdoutp") ? name : "stdout");
    if (!address)
        fail("the C library has no ", name);
    return address;
}

/* Each pointer in a chain is an import or an address in the file, and has the distance to the next. */
static void fix_chain(char *place, const struct Fixups *fixups) {
    const uint32_t *imports = (const uint32_t *)((const char *)fixups + fixups->imports);
    for (uint64_t step = 1; step; place += 4 * step) {
        uint64_t bits, pointer;
        memcpy(&bits, place, sizeof bits);
        if (bits >> 63) {
            const char *name = (const char *)fixups + fixups->names + (imports[bits & 0xffffff] >> 9);
            pointer = (uint64_t)find(name + strlen("_")) + (bits >> 24 & 0xff);
        } else {
            pointer = bits & 0xfffffffff;
        }
        memcpy(place, &pointer, sizeof pointer);
        step = bits >> 51 & 0xfff;
    }
}

static void fix_pointers(char *image, const struct Fixups *fixups) {
    if (!fixups || fixups->import_format != PLAIN_IMPORTS)
        fail("the file has no plain chained fixups", "");
    const uint32_t *starts = (const uint32_t *)((const char *)fixups + fixups->starts);
    for (uint32_t segment = 1; segment <= starts[0]; segment++) {
        if (!starts[segment])
            continue;
        const struct SegmentStarts *own = (const struct SegmentStarts *)((const char *)starts + starts[segment]);
        if (own->pointer_format != POINTERS_ARE_ADDRESSES)
            fail("the file has an unknown kind of pointer", "");
        for (int page = 0; page < own->page_count; page++) {
            if (own->pages[page] != PAGE_HAS_NO_CHAIN)
                fix_chain(image + own->offset + page * own->page_bytes + own->pages[page], fixups);
        }
    }
}

static void map_segment(const struct Segment *segment, const char *file) {
    int rights = PROT_READ | PROT_WRITE | PROT_EXEC, flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    char *pages = mmap((void *)segment->address, segment->bytes, rights, flags, -1, 0);
    if (pages != (char *)segment->address)
        fail("cannot map the segment ", segment->name);
    memcpy(pages, file + segment->file_offset, segment->file_bytes);
    __builtin___clear_cache(pages, pages + segment->file_bytes);
}

int main(int argc, char **argv) {
    FILE *input = argc == 2 ? fopen(argv[1], "rb") : NULL;
    char *file = malloc(MOST_FILE_BYTES);
    if (!input || fread(file, 1, MOST_FILE_BYTES, input) < HEADER_BYTES)
        fail("usage: run_mach_o EXECUTABLE", "");

    char *image = NULL;
    uint64_t entry = 0;
    const struct Fixups *fixups = NULL;
    const char *at = file + HEADER_BYTES;
    for (uint32_t left = ((const uint32_t *)file)[4]; left > 0; left--) {
        const uint32_t *command = (const uint32_t *)at;
        const struct Segment *segment = (const struct Segment *)at;
        /* The segment at address zero is there only to be inaccessible, and the next one starts the image. */
        if (command[0] == LC_SEGMENT_64 && segment->address) {
            map_segment(segment, file);
            image = image ? image : (char *)segment->address;
        } else if (command[0] == LC_MAIN) {
            entry = ((const uint64_t *)at)[1];
        } else if (command[0] == LC_DYLD_CHAINED_FIXUPS) {
            fixups = (const struct Fixups *)(file + command[2]);
        }
        at += command[1];
    }
    fix_pointers(image, fixups);
    return ((int (*)(int, char **))(image + entry))(argc - 1, argv + 1);
}
