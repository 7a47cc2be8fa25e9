#include "faults/machine.h"

struct command {
    command *after[2];
    uint32_t visit;
    bool polled, ended;
};

typedef struct use {
    command *command;
    const void *memory;
    const char *call;
} use;

typedef struct uses {
    use at[MAX_CALLS];
    size_t count;
} uses;

static uses reads, writes;
static uint32_t visit;

typedef struct block {
    struct block *next;
    max_align_t data[];
} block;

static block *blocks;

void *trial_memory(size_t bytes) {
    block *made = __real_calloc(1, sizeof *made + bytes);
    if (!made)
        abort();
    made->next = blocks;
    blocks = made;
    return made->data;
}

void timeline_reset(void) {
    for (block *next; blocks; blocks = next) {
        next = blocks->next;
        __real_free(blocks);
    }
    reads.count = writes.count = 0;
}

command *command_after(command *one, command *other) {
    command *made = trial_memory(sizeof *made);
    *made = (command){.after = {one, other}};
    return made;
}

/* Marks the command and the pending ones before it, and with `ends`, ends them. */
static void mark(command *c, bool ends) {
    for (; c && !c->ended && c->visit != visit; c = c->after[0]) {
        c->visit = visit;
        c->ended = ends;
        mark(c->after[1], ends);
    }
}

static void check_against(const uses *list, const void *memory, command *after, const char *call) {
    bool marked = false;
    for (const use *u = list->at; u < list->at + list->count && !device_is_lost(); u++) {
        if (u->memory != memory)
            continue;
        if (!marked) {
            visit++;
            mark(after, false);
            marked = true;
        }
        if (u->command->visit != visit)
            complain("%s races with a pending %s", call, u->call);
    }
}

void check_unused(const void *memory, command *after, const char *call) {
    check_against(&reads, memory, after, call);
    check_against(&writes, memory, after, call);
}

void command_uses(command *c, const void *memory, bool is_write, const char *call) {
    if (is_write)
        check_against(&reads, memory, c, call);
    check_against(&writes, memory, c, call);
    uses *list = is_write ? &writes : &reads;
    if (list->count == WF_COUNT(list->at))
        abort();
    list->at[list->count++] = (use){c, memory, call};
}

static void forget_ended(uses *list) {
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (!list->at[i].command->ended)
            list->at[kept++] = list->at[i];
    list->count = kept;
}

void command_wait(command *c) {
    visit++;
    mark(c, true);
    forget_ended(&reads);
    forget_ended(&writes);
}

bool command_poll(command *c) {
    if (c && c->polled)
        command_wait(c);
    else if (c)
        c->polled = true;
    return !c || c->ended;
}
