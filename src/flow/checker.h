/* What the parts of job_compile() share. */
#pragma once

#include "flow/formula.h"

typedef struct {
    Job *job;
    const JobSetting *setting;
    Problems *problems;
    GArray *pending; /* formulas, which are compiled once every step is known */
    unsigned steps;
} Checker;

#define complain(checker, node, ...) problems_add((checker)->problems, (node)->line, __VA_ARGS__)

/* keys.c. A map whose keys are in the table, or pass `also`; steps within it are left to the caller. */
typedef bool KeyTest(Checker *checker, Node *entry, Step *step);
void check_map(Checker *checker, Node *map, const Key *keys, Step *step, KeyTest *also);
void check_entry(Checker *checker, Node *node, const Key *key, Step *step);
/* A map of values for what a plugin declares. */
void check_inputs(Checker *checker, Node *map, const Descriptor *offer, Shape shape, Step *step);
GArray *pending_new(void);
void check_formulas(Checker *checker);
const Descriptor *offer_find(const Checker *checker, Kind kind, const char *name);

/* steps.c */
Step *build_sequence(Checker *checker, Step *parent, const char *role, Node *holder, Node *list);
void check_commands(Checker *checker, const Step *step);
void step_free(Step *step);

/* stages.c and wiring.c */
void build_pipeline(Checker *checker, Step *step);
void wire_pipeline(Checker *checker, Step *step);

/* sql.c. Each adds the formulas of the values to a list. */
#define QUOTED_VALUE "${...} is a value by itself, so it takes no quotes; join texts with ||"
void bind_value(Checker *checker, Step *step, Node *list, const char *name, unsigned line);
void bind_placeholders(Checker *checker, Step *step, Node *list, Node *node);
void bind_task_inputs(Checker *checker, Step *step);

/* triggers.c */
void check_triggers(Checker *checker, Node *list);
/* job.c: takes an entry into `options` if it is a submit option. */
bool take_option(Checker *checker, const Node *entry, Arguments *options);
