"""The program that a crowd of thousands of processes runs."""

SOURCE = "#include <unistd.h>\nint main(void) { return sleep(900); }\n"


def idler(cluster):
    """Build a program that only sleeps, and return its path.

    It is static. While the kernel ages the pages of a library that 10,000 processes map, whoever starts a program with
    that library waits for up to half a second, and that would be charged to one contender or the other by chance.
    """
    cluster.run(["gcc", "-static", "-o", "/srv/bin/idler", "-x", "c", "-"], stdin=SOURCE)
    return "/srv/bin/idler"
