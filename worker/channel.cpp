#include "worker/channel.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <system_error>

namespace assay::wire {
namespace {

constexpr uint64_t kMagic = 0x0a3179617373617f;  // "\x7f" "assay1\n"
constexpr size_t kHeadSize = 32;  // the magic, the id, the body's size, and that of what follows the body
constexpr size_t kLongestBanner = 1 << 16;
constexpr uint64_t kInline = UINT64_MAX;
constexpr size_t kLargestInline = 4096;
constexpr size_t kLargestBody = size_t{1} << 30;
constexpr size_t kAlignment = 64;

[[noreturn]] void fail(const char* action) { throw std::system_error(errno, std::generic_category(), action); }

// The header of sendmsg and recvmsg, with room for one descriptor.
struct Envelope : msghdr {
  Envelope(const char* data, size_t size) : msghdr{}, bytes{const_cast<char*>(data), size} {
    msg_iov = &bytes;
    msg_iovlen = 1;
    msg_control = control.data();
    msg_controllen = control.size();
  }

  void attach(int fd) {
    cmsghdr* header = CMSG_FIRSTHDR(this);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof fd);
    std::memcpy(CMSG_DATA(header), &fd, sizeof fd);
    if (fd < 0) msg_controllen = 0;
  }

  int attached() {
    const cmsghdr* header = CMSG_FIRSTHDR(this);
    int fd = -1;
    if (header != nullptr && header->cmsg_type == SCM_RIGHTS) std::memcpy(&fd, CMSG_DATA(header), sizeof fd);
    return fd;
  }

  iovec bytes;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
};

// Whether a call on the socket made progress. If not, it is tried again.
bool succeeded(ssize_t count) {
  if (count > 0) return true;
  if (count == 0 || errno == EPIPE || errno == ECONNRESET) throw Closed();
  if (errno != EINTR && errno != EAGAIN) fail("cannot use the worker's socket");
  return false;
}

void wait(int fd, int16_t event, Clock::time_point deadline) {
  constexpr int64_t kLongestPoll = 60'000;
  for (;;) {
    const int64_t left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    pollfd wanted{fd, event, 0};
    const int ready = ::poll(&wanted, 1, static_cast<int>(std::clamp<int64_t>(left, 0, kLongestPoll)));
    if (ready > 0) return;
    if (ready < 0 && errno != EINTR) fail("cannot wait on the worker's socket");
    if (left <= 0) throw TimedOut();
  }
}

// Fresh memory, if `fd` is negative.
Mapped map(int fd, size_t size) {
  if (size == 0) return {};
  const int flags = MAP_PRIVATE | MAP_NORESERVE | (fd < 0 ? MAP_ANONYMOUS : 0);
  void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, fd, 0);
  if (start == MAP_FAILED) fail("cannot map a file");
  return {{static_cast<const char*>(start), size},
          std::shared_ptr<void>(start, [size](void* at) { ::munmap(at, size); })};
}

size_t padding_after(size_t size) { return (kAlignment - size % kAlignment) % kAlignment; }

}  // namespace

Mapped map_file(int fd) {
  struct stat status{};
  if (::fstat(fd, &status) != 0) fail("cannot map a file");
  return map(fd, static_cast<size_t>(status.st_size));
}

void Channel::send(uint64_t id, const Message& message, Clock::time_point deadline) {
  std::vector<std::string_view> large;
  Descriptor shared;
  size_t offset = 0;
  std::string body = pack_strings({message.kind()});
  for (const auto& [key, value] : message.fields()) {
    body += pack_strings({key});
    append_number(body, value.size());
    // A tensor's data is always apart, which aligns it.
    if (value.empty() || (key != "data" && value.size() <= kLargestInline)) {
      append_number(body, kInline);
      body += value;
      continue;
    }
    if (out_) {
      large.push_back(value);
    } else {
      if (!shared) shared = Descriptor(::memfd_create("assay", MFD_CLOEXEC));
      if (!shared || !write_fully(shared.get(), offset, value)) fail("cannot share memory with the worker");
    }
    append_number(body, offset);
    offset += value.size() + padding_after(value.size());
  }

  std::string frame;
  for (const uint64_t number : {kMagic, id, uint64_t{body.size()}, uint64_t{out_ ? offset : 0}})
    append_number(frame, number);
  write(frame + body, shared.get(), deadline);
  for (const std::string_view value : large) {
    write(value, -1, deadline);
    write(std::string(padding_after(value.size()), '\0'), -1, deadline);
  }
}

Channel::Received Channel::receive(Clock::time_point deadline) {
  Descriptor attached;
  const std::string head = read_head(attached, deadline);
  std::string_view rest = head;
  const bool is_frame = take_number(rest) == kMagic;
  const uint64_t id = take_number(rest);
  const uint64_t size = take_number(rest);
  if (!is_frame || size > kLargestBody) throw std::runtime_error("the bytes received are not a message");

  const auto body = std::make_shared<std::string>(size, '\0');
  read(body->data(), size, attached, deadline);
  auto [large, owner] = attached ? map_file(attached.get()) : map(-1, take_number(rest));
  if (!attached) read(const_cast<char*>(large.data()), large.size(), attached, deadline);
  rest = *body;
  Message message{std::string(take_bytes(rest, take_number(rest)))};
  message.keep(body);
  message.keep(std::move(owner));
  while (!rest.empty()) {
    const std::string_view key = take_bytes(rest, take_number(rest));
    const uint64_t length = take_number(rest);
    const uint64_t offset = take_number(rest);
    std::string_view from_offset = large;
    if (offset != kInline) take_bytes(from_offset, offset);
    message.add_view(std::string(key), take_bytes(offset == kInline ? rest : from_offset, length));
  }
  return {id, std::move(message)};
}

// A login shell may print something before it starts the worker.
std::string Channel::read_head(Descriptor& attached, Clock::time_point deadline) {
  std::string head(kHeadSize, '\0');
  read(head.data(), kHeadSize, attached, deadline);
  for (size_t skipped = 0; out_ && !has_received_ && skipped < kLongestBanner; ++skipped) {
    if (std::memcmp(head.data(), &kMagic, sizeof kMagic) == 0) break;
    std::rotate(head.begin(), head.begin() + 1, head.end());
    read(&head.back(), 1, attached, deadline);
  }
  has_received_ = true;
  return head;
}

void Channel::write(std::string_view bytes, int attached, Clock::time_point deadline) const {
  const int fd = (out_ ? out_ : in_).get();
  while (!bytes.empty()) {
    wait(fd, POLLOUT, deadline);
    Envelope envelope(bytes.data(), bytes.size());
    envelope.attach(attached);
    ssize_t count = ::sendmsg(fd, &envelope, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && errno == ENOTSOCK) count = ::write(fd, bytes.data(), bytes.size());
    if (!succeeded(count)) continue;
    bytes.remove_prefix(count);
    attached = -1;
  }
}

void Channel::read(char* bytes, size_t size, Descriptor& attached, Clock::time_point deadline) const {
  for (size_t got = 0; got < size;) {
    wait(in_.get(), POLLIN, deadline);
    Envelope envelope(bytes + got, size - got);
    const ssize_t count = out_ ? ::read(in_.get(), bytes + got, size - got)
                               : ::recvmsg(in_.get(), &envelope, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    if (!succeeded(count)) continue;
    got += count;
    if (const int fd = envelope.attached(); fd >= 0) attached = Descriptor(fd);
  }
}

}  // namespace assay::wire
