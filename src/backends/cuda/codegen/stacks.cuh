// Part of each generated kernel's text: the way of the caller's items to their threads, and back.
//
// A warp takes consecutive items, one for each thread, and never waits for another warp. It moves a
// dense operand in the order of memory, through a tile in shared memory with a row for each item.
// The rows are an odd number of words apart, so that no two threads meet at a bank.

namespace lanewise::gpu {

/// Strides are in elements.
struct Address {
  void* data;
  Index row_stride, col_stride, batch_strides[kRank];
};

/// As src/kernel/kernel.cc fills it.
struct Parameters {
  Index count, warps;
  int* flags;
  real* workspace;
  double* partial_sums;
  Index batch[kRank];
  Address operands[kOperands];
};

struct Warp {
  LANEWISE_DEVICE Warp()
      : lane(static_cast<int>(threadIdx.x % kWarp)),
        number(Index{blockIdx.x} * (kBlock / kWarp) + threadIdx.x / kWarp),
        tile(shared_at<real>(0) + threadIdx.x / kWarp * kWarp * kTileRow),
        first(number * kWarp) {}

  /// Whether there are items from `first` on.
  LANEWISE_DEVICE bool starts(const Parameters& p) {
    count = p.count - first < kWarp ? static_cast<int>(p.count - first) : kWarp;
    item = lane < count ? lane : count - 1;
    return first < p.count && number < p.warps;
  }

  /// The next items, if the grid is to go round the batch more than once.
  LANEWISE_DEVICE bool goes_on(const Parameters& p) {
    first += p.warps * kWarp;
    return kGoesRound && starts(p);
  }

  int lane;
  Index number;
  real* tile;
  Index first;
  int count = 0;
  int item = 0;  ///< of those. A spare lane repeats the last, so that it stops when that does.
};

/// The arrays that registers cannot hold. Word k of a warp's items lies in one line.
struct Workspace {
  LANEWISE_DEVICE Workspace(const Parameters& p, const Warp& warp)
      : own(p.workspace + warp.number * kWorkspaceWords * kWarp + warp.lane) {}
  LANEWISE_DEVICE real& operator[](int word) const { return own[Index{word} * kWarp]; }

  real* own;
};

/// Constants, whose bits a table can hold whatever they are.
struct Table {
  LANEWISE_DEVICE real operator[](int word) const { return real_of(bits[word]); }

  const UnsignedWord* bits;
};

/// Words under a name of their own.
template <class At>
struct Window {
  LANEWISE_DEVICE decltype(auto) operator[](int word) const { return at(word); }

  At at;
};
template <class At>
LANEWISE_DEVICE Window<At> window(At at) {
  return {at};
}

LANEWISE_DEVICE int at_most(int most, Index count) {
  return count < 0 ? 0 : count < most ? static_cast<int>(count) : most;
}

/// The calling thread's matrix of an operand. An element is `kParts` of `Part`, each of them a
/// word.
template <class Part, int kParts, int kRows, int kCols, Order kOrder, Spacing kSpacing,
          bool kConjugates>
class Stack {
 public:
  static constexpr int kSize = kRows * kCols * kParts;

  LANEWISE_DEVICE Stack(const Parameters& p, const Address& x, const Warp& warp)
      : warp_(warp), x_(x), own_(static_cast<Part*>(x.data)) {
    if (kSpacing == Spacing::dense) own_ += (warp.first + warp.item) * kSize;
    if (kSpacing != Spacing::strided) return;
    Index rest = warp.first + warp.item;
#pragma unroll
    for (int axis = kRank - 1; axis > 0; --axis) {
      own_ += rest % p.batch[axis] * x.batch_strides[axis] * kParts;
      rest /= p.batch[axis];
    }
    own_ += rest * x.batch_strides[0] * kParts;
  }

  LANEWISE_DEVICE real operator[](int word) const {
    return seen(word, word_of(own_[place_of(word)]));
  }
  LANEWISE_DEVICE void set(int word, real x) const { own_[place_of(word)] = part_of<Part>(x); }

  // The whole warp calls these three together. `words(k)` gives word k.

  LANEWISE_DEVICE void load(real (&words)[kSize]) const {
    in_chunks([&]<int kChunk>(int first) {
      if (kIsStaged) {
        sync_warp();
        for_own_share<kChunk>(first, [](const Part& given, real& held) { held = word_of(given); });
        sync_warp();
      }
#pragma unroll
      for (int k = 0; k < kChunk; ++k) {
        const int word = word_at(first + k);
        words[word] = kIsStaged ? seen(word, row<kChunk>(warp_.item)[k]) : (*this)[word];
      }
    });
  }

  template <class Words>
  LANEWISE_DEVICE void store(Words words) const {
    in_chunks([&]<int kChunk>(int first) {
      if (kIsStaged) {
        stage<kChunk>([&](int k) { return words(word_at(first + k)); });
        for_own_share<kChunk>(first, [](Part& found, real held) { found = part_of<Part>(held); });
      } else if (warp_.lane < warp_.count) {
#pragma unroll
        for (int k = 0; k < kChunk; ++k) set(first + k, words(first + k));
      }
    });
  }

  /// Adds the warp's items to its own partial sums, in the order of the items.
  template <class Words>
  LANEWISE_DEVICE void add(double* partial_sums, Words words) const {
    in_chunks([&]<int kChunk>(int first) {
      stage<kChunk>([&](int k) { return warp_.lane < warp_.count ? words(first + k) : 0; });
      for (int k = warp_.lane; k < kChunk; k += kWarp) {
        real sums[4] = {};
#pragma unroll
        for (int item = 0; item < kWarp; ++item) sums[item % 4] += row<kChunk>(item)[k];
        double& total = partial_sums[warp_.number * kSums + first + k];
        const bool is_first = warp_.first == warp_.number * kWarp;
        total = (is_first ? 0 : total) + ((sums[0] + sums[1]) + (sums[2] + sums[3]));
      }
    });
  }

  /// All ones are NaN or -1.
  LANEWISE_DEVICE void spoil() const {
#pragma unroll 1
    for (int word = 0; word < kSize; ++word)
      set(word, std::same_as<Part, std::uint8_t> ? 0 : real_of(~UnsignedWord{0}));
  }

 private:
  static constexpr bool kIsStaged =
      kSpacing == Spacing::dense && kOrder != Order::strided && kSize > 1;

  static LANEWISE_DEVICE real seen(int word, real x) {
    return kConjugates && word % 2 == 1 ? -x : x;
  }

  LANEWISE_DEVICE Index place_of(int word) const {
    if (kOrder == Order::by_rows) return word;
    const int i = word / kParts / kCols, j = word / kParts % kCols;
    const Index element =
        kOrder == Order::by_columns ? j * kRows + i : i * x_.row_stride + j * x_.col_stride;
    return element * kParts + word % kParts;
  }

  static LANEWISE_DEVICE int word_at(int place) {
    if (kOrder != Order::by_columns) return place;
    return (place / kParts % kRows * kCols + place / kParts / kRows) * kParts + place % kParts;
  }

  /// Calls `visit<length>(first)` on runs of words that each fit a row of the tile.
  template <class Visit>
  static LANEWISE_DEVICE void in_chunks(Visit visit) {
    constexpr int kChunk = kSize <= kTileRow ? kSize : 32;
    constexpr int kUnrolled = kSize <= kMostInRegisters ? kSize / kChunk : 1;
#pragma unroll kUnrolled
    for (int first = 0; first + kChunk <= kSize; first += kChunk)
      visit.template operator()<kChunk>(first);
    if constexpr (kSize % kChunk != 0)
      visit.template operator()<kSize % kChunk>(kSize / kChunk * kChunk);
  }

  template <int kChunk>
  LANEWISE_DEVICE real* row(int item) const {
    return warp_.tile + item * (kChunk | 1);
  }

  template <int kChunk, class Words>
  LANEWISE_DEVICE void stage(Words words) const {
    sync_warp();
#pragma unroll
    for (int k = 0; k < kChunk; ++k) row<kChunk>(warp_.lane)[k] = words(k);
    sync_warp();
  }

  /// Calls `move(in memory, in the tile)` on every kWarp-th word of the warp's chunks.
  template <int kChunk, class Move>
  LANEWISE_DEVICE void for_own_share(int first, Move move) const {
    Part* const all = static_cast<Part*>(x_.data) + warp_.first * kSize + first + warp_.lane;
    const auto move_from = [&](unsigned k) {
      // In two parts, since k % kChunk has few values, and so the compiler needs few quotients.
      const int whole = k / kChunk, more = (k % kChunk + warp_.lane) / kChunk;
      Part* const in_memory = all + Index{more} * (kSize - kChunk);
      real* const in_tile = warp_.tile + warp_.lane + more * (1 - kChunk % 2);
      move(in_memory[k + Index{whole} * (kSize - kChunk)], in_tile[k + whole * (1 - kChunk % 2)]);
    };
    if (warp_.count == kWarp) {
#pragma unroll
      for (int k = 0; k < kChunk * kWarp; k += kWarp) move_from(k);
    } else {
#pragma unroll 4
      for (int k = 0; k + warp_.lane < kChunk * warp_.count; k += kWarp) move_from(k);
    }
  }

  const Warp& warp_;
  const Address& x_;
  Part* own_;
};

/// For the second kernel, in which each warp has one of the sums: its total, in a fixed order.
LANEWISE_DEVICE real total_of(const Parameters& p, const Warp& warp) {
  double total = 0;
#pragma unroll 8
  for (Index k = warp.lane; k < p.warps; k += kWarp)
    total += p.partial_sums[k * kSums + warp.number];
  double* const totals = reinterpret_cast<double*>(warp.tile);
  totals[warp.lane] = total;
  sync_warp();
  total = 0;
  for (int lane = 0; lane < kWarp; ++lane) total += totals[lane];
  return static_cast<real>(total);
}

}  // namespace lanewise::gpu
