#include "unit.h"

#include "common/protocol.h"
#include "common/spool.h"

#include <sys/mman.h>
#include <sys/socket.h>

static void messages_survive_any_split(void **state) {
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    Link from, to;
    link_open(&from, ends[0], KIB);
    link_open(&to, ends[1], KIB);
    link_say(&from, SAY_GO);
    link_say(&from, SAY_ABORT);

    int taken = 0;
    Record message;
    for (size_t i = 0; i < from.out->len; i++) {
        assert_int_equal(write(from.fd, from.out->str + i, 1), 1);
        assert_int_equal(link_fill(&to), 1);
        if (link_take(&to, &message) > 0)
            assert_true(message_is(message, taken++ ? SAY_ABORT : SAY_GO));
    }
    assert_int_equal(taken, 2);
    assert_int_equal(write(from.fd, "\xff\xff\0\0", 4), 4);
    assert_int_equal(link_fill(&to), 1);
    assert_int_equal(link_take(&to, &message), -EBADMSG);
    link_close(&from);
    assert_int_equal(link_fill(&to), -ECONNRESET);
    link_close(&to);
}

static void a_torn_spool_says_nothing(void **state) {
    CLEANUP(fd_close) int fd = memfd_create("spool", 0);
    g_autoptr(GString) result = message_new(SAY_RESULT);
    record_put(result, "status", "finished");
    assert_int_equal(ftruncate(fd, SPOOL_RESERVED), 0);
    assert_null(spool_read(fd));

    assert_int_equal(spool_write(fd, record_of(result)), 0);
    g_autoptr(GString) whole = spool_read(fd);
    assert_string_equal(record_get(record_of(whole), "status"), "finished");
    for (off_t at = 0; at < 68 + (off_t)result->len; at++) {
        assert_int_equal(spool_write(fd, record_of(result)), 0);
        assert_int_equal(pwrite(fd, "~", 1, at), 1);
        assert_null(spool_read(fd));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_survive_any_split),
        cmocka_unit_test(a_torn_spool_says_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
