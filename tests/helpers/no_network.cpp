// For LD_PRELOAD. It refuses each internet socket and each look-up of a host, and notes it in the file that
// NO_NETWORK_LOG names. It also notes each process that it is loaded into.
#include <fcntl.h>
#include <netdb.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>
#include <tuple>

namespace {

void note(const std::string& what) {
  const char* path = std::getenv("NO_NETWORK_LOG");  // NOLINT(concurrency-mt-unsafe)
  if (path == nullptr) return;
  const std::string line = what + " " + program_invocation_short_name + "\n";
  const int file = open(path, O_WRONLY | O_APPEND | O_CREAT, 0600);  // NOLINT(cppcoreguidelines-pro-type-vararg)
  std::ignore = write(file, line.data(), line.size());
  close(file);
}

[[gnu::constructor]] void note_process() { note("loaded"); }

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] int socket(int domain, int type, int protocol) noexcept {
  if (domain != AF_INET && domain != AF_INET6)
    return static_cast<int>(syscall(SYS_socket, domain, type, protocol));  // NOLINT(cppcoreguidelines-pro-type-vararg)
  note("socket");
  errno = EACCES;
  return -1;
}

extern "C" [[gnu::visibility("default")]] int getaddrinfo(const char*, const char*, const addrinfo*, addrinfo**) {
  note("look-up");
  return EAI_FAIL;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
