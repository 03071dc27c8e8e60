/* A plugin for qemu 7 or 8, which prints how many instructions a program has executed. */

#include <stdint.h>
#include <stdio.h>

/* Distributions do not ship qemu's header for plugins. */
struct qemu_plugin_tb;
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *, void (*)(unsigned, void *), int flags, void *);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*)(uint64_t, void *), void *);

int qemu_plugin_version = 1;
static uint64_t executed;

static void on_block(unsigned cpu, void *length) { executed += (uintptr_t)length; }

static void on_translation(uint64_t id, struct qemu_plugin_tb *block) {
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_block, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void on_end(uint64_t id, void *unused) { fprintf(stderr, "%llu\n", (unsigned long long)executed); }

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    qemu_plugin_register_atexit_cb(id, on_end, NULL);
    return 0;
}
