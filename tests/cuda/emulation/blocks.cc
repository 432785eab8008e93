// Runs a grid: one block at a time, with a fibre for each thread.
#include <algorithm>
#include <array>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <random>
#include <span>

#include "emulation/internal.h"

uint3 threadIdx, blockIdx, blockDim;

// NOLINTBEGIN(bugprone-reserved-identifier): their header is the compiler's, which linters lack
extern "C" void __asan_poison_memory_region(const volatile void* first, std::size_t bytes);
extern "C" void __asan_unpoison_memory_region(const volatile void* first, std::size_t bytes);
// NOLINTEND(bugprone-reserved-identifier)

namespace lanewise::gpu {
alignas(16) unsigned char dynamic_shared[256 * 1024];  // NOLINT(*-c-arrays)
}

namespace lanewise::emulation {
namespace {

using boost::context::fiber;
using gpu::dynamic_shared;

constexpr unsigned kWarp = gpu::kWarp;

struct Copy {
  void* to;
  const void* from;
  std::size_t size;
};

struct Thread {
  enum class State : std::uint8_t { ready, in_exchange, at_barrier, done };

  fiber own, scheduler;
  State state = State::ready;
  const void* site = nullptr;
  Exchange kind = Exchange::barrier;
  unsigned value = 0, result = 0;
  int lane = 0, width = 0;
  std::vector<Copy> copies;
};
using State = Thread::State;

// Fibres are kept between blocks, and never destroyed, since that would unwind their stacks.
auto& threads = *new std::array<Thread, 1024>;  // NOLINT(*-throwing-static-initialization)
const std::function<void()>* body = nullptr;

Thread& self() { return threads[threadIdx.x]; }

void wait(State state, const void* site) {
  Thread& thread = self();
  thread.state = state;
  thread.site = site;
  thread.scheduler = std::move(thread.scheduler).resume();
}

void resume(unsigned index) {
  Thread& thread = threads[index];
  if (!thread.own) {
    thread.own = fiber(std::allocator_arg, boost::context::protected_fixedsize_stack(1024 * 1024),
                       [](fiber&& scheduler) -> fiber {
                         self().scheduler = std::move(scheduler);
                         while (true) {
                           (*body)();
                           require(self().copies.empty(), "a thread never waited for its copies");
                           wait(State::done, nullptr);
                         }
                       });
  }
  threadIdx = {index, 0, 0};
  thread.own = std::move(thread.own).resume();
}

/// Logs a barrier, and says whether the test has removed it.
bool is_removed(const void* site) {
  if (!controls().order) return false;
  std::vector<const void*>& seen = log().barriers;
  const auto position = static_cast<std::size_t>(std::ranges::find(seen, site) - seen.begin());
  if (position == seen.size()) seen.push_back(site);
  return position == controls().removed_barrier;
}

class Scheduler {
 public:
  explicit Scheduler(Order order) : order_(order) {}

  [[nodiscard]] unsigned block_at(unsigned turn, unsigned count) const {
    return order_ == Order::forward ? turn : count - 1 - turn;
  }

  void run_block() {
    const std::span block(threads.data(), blockDim.x);
    std::array<unsigned, kWarp> storage{};
    const std::span warps(storage.data(), blockDim.x / kWarp);
    do {
      arrange(warps);
      for (const unsigned warp : warps) run_warp(warp * kWarp);
      require(std::ranges::all_of(block, [&](const Thread& t) { return t.site == block[0].site; }),
              "the threads of a block did not all reach the same barrier");
    } while (block[0].state != State::done);
  }

 private:
  void arrange(std::span<unsigned> turns) {
    std::iota(turns.begin(), turns.end(), 0U);
    if (order_ == Order::backward) std::ranges::reverse(turns);
    if (order_ == Order::shuffled) std::ranges::shuffle(turns, random_);
  }

  /// Until its lanes reach a barrier of the block, or their end. A lane stops at a shuffle or vote,
  /// but on a device that orders no memory; the kernels must not rely on it.
  void run_warp(unsigned first) {
    const std::span<Thread, kWarp> warp(&threads[first], kWarp);
    std::array<unsigned, kWarp> lanes{};
    arrange(lanes);
    while (true) {
      for (const unsigned lane : lanes) resume(first + lane);
      const auto exchanges = [](const Thread& t) { return t.state == State::in_exchange; };
      if (std::ranges::none_of(warp, exchanges)) return;
      require(std::ranges::all_of(warp, [&](const Thread& t) { return t.site == warp[0].site; }),
              "the lanes in a mask did not all make the same call");
      complete_exchange(warp);
    }
  }

  static void complete_exchange(std::span<Thread, kWarp> warp) {
    const unsigned largest = std::ranges::max_element(warp, {}, &Thread::value)->value;
    for (unsigned lane = 0; lane < kWarp; ++lane) {
      Thread& thread = warp[lane];
      const unsigned group = lane & ~(thread.width - 1U);
      switch (thread.kind) {
        case Exchange::from_lane: thread.result = warp[group + thread.lane].value; break;
        case Exchange::from_xor: thread.result = warp[lane ^ thread.lane].value; break;
        default: thread.result = largest;
      }
    }
  }

  Order order_;
  std::minstd_rand random_{static_cast<unsigned>(log().calls["launch"])};
};

}  // namespace

void fault(const char* what) {
  std::fprintf(stderr, "CUDA emulation: %s\n", what);
  std::abort();
}

void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread) {
  static unsigned grids = 0;
  const Order order = controls().order.value_or(static_cast<Order>(grids++ % 3));
  Scheduler scheduler(order);
  body = &thread;
  blockDim = config.blockDim;
  const dim3 grid = config.gridDim;
  const std::size_t bytes = config.dynamicSmemBytes;
  __asan_poison_memory_region(dynamic_shared, sizeof dynamic_shared);
  __asan_unpoison_memory_region(dynamic_shared, bytes);
  const std::optional<unsigned> ends = controls().end_blocks;
  const auto after = [ends](unsigned turn, unsigned count) {
    return turn + 1 == ends ? std::max(turn + 1, count - std::min(count, turn + 1)) : turn + 1;
  };
  for (unsigned z = 0; z < grid.z; z = after(z, grid.z)) {
    for (unsigned y = 0; y < grid.y; y = after(y, grid.y)) {
      for (unsigned x = 0; x < grid.x; x = after(x, grid.x)) {
        blockIdx = {scheduler.block_at(x, grid.x), scheduler.block_at(y, grid.y),
                    scheduler.block_at(z, grid.z)};
        // What was never written reads as NaN and -1, or as huge numbers of either kind.
        std::memset(dynamic_shared, order == Order::backward ? 0x7F : 0xFF, bytes);
        scheduler.run_block();
      }
    }
  }
}

unsigned exchange(Exchange kind, unsigned mask, unsigned value, int lane, int width) {
  const void* site = __builtin_return_address(0);
  if (kind == Exchange::barrier && is_removed(site)) return 0;
  require(mask == 0xFFFFFFFFU, "a mask leaves out some lanes");
  require(std::has_single_bit(static_cast<unsigned>(width)) && width <= gpu::kWarp && lane >= 0 &&
              lane < width,
          "a shuffle reaches outside its group of lanes");
  Thread& thread = self();
  thread.kind = kind;
  thread.value = value;
  thread.lane = lane;
  thread.width = width;
  wait(State::in_exchange, site);
  return thread.result;
}

void start_copy(void* shared, const void* global, unsigned size) {
  const auto address = [](const void* pointer) {
    return reinterpret_cast<std::uintptr_t>(pointer);
  };
  const auto is_shared = [&](const void* pointer) {
    return address(pointer) - address(dynamic_shared) < sizeof dynamic_shared;
  };
  require((size == 4 || size == 8 || size == 16) &&
              ((address(shared) | address(global)) & (size - 1)) == 0,
          "an asynchronous copy is misaligned");
  require(is_shared(shared) && !is_shared(global),
          "an asynchronous copy is not from global to shared memory");
  self().copies.push_back({shared, global, size});
}

}  // namespace lanewise::emulation

namespace emulation = lanewise::emulation;

void lanewise::gpu::wait_for_copies() {
  for (const auto& [to, from, size] : emulation::self().copies) std::memcpy(to, from, size);
  emulation::self().copies.clear();
}

// NOLINTBEGIN(bugprone-reserved-identifier)
void __syncthreads() {
  const void* site = __builtin_return_address(0);
  if (!emulation::is_removed(site)) emulation::wait(emulation::State::at_barrier, site);
}

/// Fake stacks know nothing of fibres, and unwinding at each allocation would take most of the
/// time.
extern "C" const char* __asan_default_options() {
  return "detect_stack_use_after_return=0:malloc_context_size=0:quarantine_size_mb=16";
}
// NOLINTEND(bugprone-reserved-identifier)
