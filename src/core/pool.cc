// No lock is taken on the way to or from a job. A caller posts it in a free slot; workers join by
// one compare-and-swap and wake each other in a tree; each thread then draws items from a range of
// its own, and from the others' when that runs out.
#include "core/pool.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <system_error>
#include <thread>
#include <utility>

#include "core/cpus.h"
#include "core/float_mode.h"
#include "core/memory.h"
#include "core/openmp.h"
#include "lanewise/error.h"
#include "os/os.h"

namespace lanewise {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// Long enough to bridge the gap between two calls from Python, and a few times the cost of a wake.
constexpr auto kSpinTime = 200us;
constexpr auto kPollInterval = 50ms;

/// Whether `done` came true before the deadline. Yields, so that a thread with real work goes
/// first.
template <class Done>
bool spin_until(Clock::time_point deadline, Done done) {
  while (!done()) {
    if (Clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

/// For a scope, what this thread's `poll` looks at.
class Watch {
 public:
  struct Causes {
    const std::function<bool()>* interrupted;
    const std::atomic<bool>* stopped;
  };

  explicit Watch(Causes causes) : before_(std::exchange(current, causes)) {}
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() { current = before_; }

  static inline thread_local Causes current{};

 private:
  Causes before_;
};

class Job {
 public:
  Job(int seats, Index count, FunctionRef<void(Index)> body)
      : body_(body), seats_(seats), ranges_(seats) {
    for (int seat = 0; seat < seats; ++seat) {
      const auto boundary = [&](int i) {
        return count / seats * i + std::min<Index>(i, count % seats);
      };
      std::construct_at(&ranges_[seat], boundary(seat), boundary(seat + 1));
    }
  }

  /// Seat 0 is the caller's.
  void work(int seat) {
    const DefaultFloatMode mode;
    const Watch watch({Watch::current.interrupted, &stopped_});
    ++working_;
    try {
      for (int turn = 0; turn < seats_; ++turn) {
        Range& range = ranges_[(seat + turn) % seats_];
        while (range.next.load(std::memory_order_relaxed) < range.end && !stopped_) {
          const Index item = range.next.fetch_add(1, std::memory_order_relaxed);
          if (item >= range.end) break;
          body_(item);
          poll();
        }
      }
      if (seat == 0 && Watch::current.interrupted != nullptr) poll_until_alone();
    } catch (const std::exception&) {
      if (!stopped_.exchange(true)) error_ = std::current_exception();
    }
    --working_;
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  /// Another thread's last item may be a long one. Naps add at most a thirtieth to the wait.
  void poll_until_alone() const {
    const Clock::time_point start = Clock::now();
    spin_until(start + 10 * kSpinTime, [this] { return working_ == 1; });
    for (; working_ > 1; poll()) {
      std::this_thread::sleep_for(
          std::min<Clock::duration>((Clock::now() - start) / 30, kPollInterval));
    }
  }

  struct alignas(64) Range {
    Range(Index first, Index last) : next(first), end(last) {}
    std::atomic<Index> next;
    Index end;
  };

  FunctionRef<void(Index)> body_;
  int seats_;
  Scratch<Range> ranges_;
  std::atomic<bool> stopped_{false};
  std::atomic<int> working_{0};
  std::exception_ptr error_;
};

/// Where a job meets workers. Slots outlive jobs, so a worker may touch one as it leaves.
class alignas(64) Slot {
 public:
  static constexpr int kMaxWorkers = 0xFFFF;

  bool try_post(Job& job, int workers) {
    Job* none = nullptr;
    if (!job_.compare_exchange_strong(none, &job)) return false;
    state_ = static_cast<std::uint32_t>(workers) * kSeat;
    return true;
  }

  /// Takes a seat if one is free, and works until the job has no items left.
  template <class Recruit>
  bool try_work(Recruit recruit) {
    std::uint32_t state = state_.load();
    while (state >= kSeat && !state_.compare_exchange_weak(state, state - kSeat + 1)) {
    }
    const auto seat = static_cast<int>(state / kSeat);
    if (seat == 0) return false;
    recruit(seat - 1);
    job_.load()->work(seat);
    if (--state_ == 0) os::wake_one(state_);
    return true;
  }

  /// Withdraws the free seats, and waits for the workers that came.
  void close() {
    state_ &= kSeat - 1;
    spin_until(Clock::now() + kSpinTime, [this] { return state_ == 0; });
    for (std::uint32_t state = state_; state != 0; state = state_) os::wait(state_, state);
    job_ = nullptr;
  }

 private:
  static constexpr std::uint32_t kSeat = kMaxWorkers + 1;

  std::atomic<Job*> job_{nullptr};
  std::atomic<std::uint32_t> state_{0};  // free seats * kSeat + workers at work
};

class Pool {
 public:
  /// Never destroyed, since workers outlive `main`. A forked child has none, and starts afresh.
  static Pool& instance() {
    Pool* pool = current_;
    if (pool != nullptr) return *pool;
    os::at_fork(nullptr, nullptr, [] { current_ = nullptr; });
    auto fresh = std::make_unique<Pool>();
    return current_.compare_exchange_strong(pool, fresh.get()) ? *fresh.release() : *pool;
  }

  /// Null if so many callers are at work that this one had best work alone.
  Slot* post(Job& job, int workers) {
    grow_to(workers);
    for (Slot& slot : slots_) {
      if (!slot.try_post(job, workers)) continue;
      ++posts_;
      wake(workers);
      return &slot;
    }
    return nullptr;
  }

 private:
  void grow_to(int workers) {
    for (int started = started_; started < workers;) {
      if (started_.compare_exchange_weak(started, started + 1)) start_worker();
    }
  }

  void start_worker() {
    os::with_signals_blocked([this] {
      try {
        std::thread([this] { serve(); }).detach();
      } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): others do its share
      }
    });
  }

  void wake(int wanted) {
    for (int i = 0; i < std::min(wanted, 2); ++i) os::wake_one(posts_);
  }

  [[noreturn]] void serve() {
    use_every_cpu();
    const int cpus = usable_cpus();
    Clock::time_point sleep_at = Clock::now();
    for (;;) {
      const std::uint32_t seen = posts_;
      for (Slot& slot : slots_) {
        if (slot.try_work([this](int free) { wake(free); })) sleep_at = Clock::now() + kSpinTime;
      }
      // With more threads than CPUs, one that spins would take the CPU from one with work.
      const bool posted =
          ++spinning_ < cpus && spin_until(sleep_at, [&] { return posts_ != seen; });
      --spinning_;
      if (!posted) os::wait(posts_, seen);
    }
  }

  static inline std::atomic<Pool*> current_{nullptr};

  std::array<Slot, 16> slots_;
  std::atomic<std::uint32_t> posts_{0};
  std::atomic<int> started_{0};
  std::atomic<int> spinning_{0};
};

}  // namespace

// The clock is the thread's, so that a call made of many short jobs is polled too.
void poll() {
  thread_local Clock::time_point due;
  const auto [interrupted, stopped] = Watch::current;
  if (stopped != nullptr && stopped->load(std::memory_order_relaxed)) throw Interrupted();
  if (interrupted == nullptr || Clock::now() < due) return;
  const Watch suspended({});  // a signal's handler may make calls of its own
  if ((*interrupted)()) throw Interrupted();
  due = Clock::now() + kPollInterval;
}

void parallel_for(const Team& team, Index count, FunctionRef<void(Index)> body) {
  const bool has_own = team.interrupted != nullptr && *team.interrupted;
  const Watch watch(
      {has_own ? team.interrupted : Watch::current.interrupted, Watch::current.stopped});
  const auto seats = static_cast<int>(std::min<Index>({team.threads, count, Slot::kMaxWorkers}));
  if (seats <= 1) {
    constexpr unsigned kJobsBetweenPolls = 16;  // the clock would slow the call on one tiny matrix
    thread_local unsigned jobs = 0;
    const DefaultFloatMode mode;
    for (Index item = 0; item < count; ++item) {
      if (item > 0 || ++jobs % kJobsBetweenPolls == 0) poll();
      body(item);
    }
    return;
  }
  Job job(seats, count, body);
  const auto work = [&](int seat) { job.work(seat); };
  if (!try_openmp(seats, work)) {
    // Closes even when the thread is unwound from inside a poll, as at interpreter exit.
    const auto close = [](Slot* slot) { slot->close(); };
    const std::unique_ptr<Slot, decltype(close)> slot(Pool::instance().post(job, seats - 1));
    work(0);
  }
  job.rethrow();
}

}  // namespace lanewise
