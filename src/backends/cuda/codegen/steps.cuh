// Part of a generated kernel's text, if it needs it: the operations that a thread runs from the
// back end's own source, on its registers. Each has the name and the operands of its declaration.

namespace lanewise::gpu::steps {

/// A matrix in the thread's words, or none.
template <int kRows, int kCols>
struct Local : Operand {
  static constexpr int rows = kRows, cols = kCols;

  Local() = default;
  LANEWISE_DEVICE Local(real* words, bool is_transposed)
      : Operand{words, {}, is_transposed ? 1 : kCols, is_transposed ? kRows : 1, {}, false, true} {}
};

/// The step's flags. `precision` is the eps of the caller's type.
struct Settings {
  Modes modes;
  bool needs_sums;
  SpectrumTask::Function function;
  int order;
  double power, rtol, precision, tolerance;
};

template <class Step>
LANEWISE_DEVICE void for_each(int rows, int cols, const Step& step) {
  unrolled(0, rows * cols, [&](int k) { step(0, k / cols, k % cols); });
}

template <class T>
LANEWISE_DEVICE void slack(const Settings& flags, auto v, auto w, auto u, auto flushed, auto room) {
  Slack<T>{w, v, u, flushed, room, w.rows, v.rows, u.rows, flags.modes, flags.needs_sums}(0, 0, 0);
}

template <class T>
LANEWISE_DEVICE void join_modes(const Settings& flags, auto c, auto w, auto diagonal, auto room,
                                auto m) {
  for_each(m.rows, m.cols, Gap<T>{c, w, room, diagonal, m, m.rows, flags.modes, flags.precision});
}

template <class T>
LANEWISE_DEVICE void quotient(const Settings& /*flags*/, auto x, auto y, auto flushed, auto to) {
  for_each(to.rows, to.cols, Quotient<T>{x, y, flushed, to, to.rows, to.cols});
}

template <class T>
LANEWISE_DEVICE void peaks(const Settings& /*flags*/, auto v, auto e) {
  for_each(1, e.cols, Peak<T>{v, e, e.rows});
}

template <class T>
LANEWISE_DEVICE void across_cut(const Settings& flags, auto x, auto s, auto to) {
  for_each(to.rows, to.cols, Cut<T>{x, s, to, flags.rtol});
}

template <class T>
LANEWISE_DEVICE void independent(const Settings& /*flags*/, auto factor, auto q, auto flushed) {
  for_each(flushed.rows, flushed.cols, [&](Index at, Index i, Index j) {
    Stored<T>{flushed, at}.set(i, j, Stored<T>{factor, at}(i, j));
  });
  constexpr int kPivots = tested_pivots(flushed.rows, flushed.cols, q.rows > 0);
  real work[2 * flushed.rows];
  Dependence<T>{flushed, q, Local<kPivots, 1>(work, false), kPivots, q.rows}(0, 0, 0);
}

template <class T>
LANEWISE_DEVICE void magnitude(const Settings& /*flags*/, auto x, auto size) {
  constexpr int kCount = x.rows * x.cols;
  const Local<kCount, 1> column(static_cast<real*>(x.data), false);
  ColumnMagnitude<T>{column, size, kCount, true}(0, 0, 0);
}

template <class T>
LANEWISE_DEVICE void spectrum(const Settings& flags, auto x, auto w, auto y, auto to, auto info) {
  const ScalarFunction f(flags);
  double values[2 * w.rows];
  int found = 0;
  const Operand table{values, {}, 2, 1};
  for_each(w.rows, 1, Tabulate<T>{f, w, table, w.rows});
  Admit{table, {{&found}}, w.rows}(0, 0, 0);
  for_each(to.rows, to.cols, Apply<T>{f, x, y, table, to, w.rows, flags.order});
  *static_cast<real*>(info.data) = to_word<0>(found);
}

template <class T>
LANEWISE_DEVICE void mend_overflow(const Settings& flags, auto product, auto a, auto w, auto v,
                                   auto to) {
  const Entries<T> given{product, 0, w.rows}, vectors{v, 0, w.rows}, mended_to{to, 0, w.rows};
  for_each(w.rows, w.rows, [&](Index at, Index i, Index j) {
    const Stored<T> p{product, at};
    Stored<T>{to, at}.set(i, j, p(i, j) * real{0.5} + conjugate(p(j, i)) * real{0.5});
  });
  const Reals<T> eigenvalues{w, 0, w.rows};
  if (!has_overflowed(given, eigenvalues)) return;
  lanewise::Scaled values[w.rows];
  unrolled(0, w.rows, [&](int k) {
    values[k] = scaled_value<real>(ScalarFunction(flags), Entries<T>{a, 0, w.rows}, eigenvalues,
                                   vectors, k);
  });
  for_each(w.rows, w.rows, [&](Index, Index i, Index j) {
    mended_to.set(i, j, mended(vectors, [&](Index k) { return values[k]; }, i, j));
  });
}

template <int N>
struct Fixed {
  constexpr operator int() const { return N; }
};

/// Lays out the arrays of an `Exponential` in a thread's words and integers.
struct Pools {
  template <class Element>
  constexpr Region<Element> add(int rows, int cols = 1) {
    int& used = std::same_as<Element, int> ? integers : words;
    const Region<Element> region{used, 0, rows, rows, cols};
    used += round_up(rows * cols * (kIsComplex<Element> ? 2 : 1), 2);  // as complex types align
    return region;
  }

  int words = 0, integers = 0;
};

/// One thread, as the runner of an `Exponential` and as its slot.
template <class T, int N>
struct Exponentiator {
  template <class Element>
  LANEWISE_DEVICE Matrix<Element> operator[](const Region<Element>& region) const {
    void* const first = std::same_as<Element, int> ? static_cast<void*>(integers + region.offset)
                                                   : words + region.offset;
    return {static_cast<Element*>(first), 1, region.leading, region.rows, region.cols};
  }
  LANEWISE_DEVICE Matrix<T> slot(int k) const { return (*this)[plan.slots[k]]; }
  LANEWISE_DEVICE int& note(Note /*which*/) const { return info; }

  LANEWISE_DEVICE void each(ExpStep step, int turn, int rows, int cols) const {
    for_each(rows, cols, [&](Index, int i, int j) { plan.perform(step, turn, *this, i, j); });
  }
  LANEWISE_DEVICE void multiply(int to, int left, int right, bool adding) const {
    for_each(N, N, [&](Index, int i, int j) {
      T sum{};
      unrolled(0, N, [&](int k) { sum = plus_product(sum, slot(left)(i, k), slot(right)(k, j)); });
      slot(to)(i, j) = adding ? slot(to)(i, j) + sum : sum;
    });
  }
  LANEWISE_DEVICE int most() const { return (*this)[plan.facts](Exponential<T>::kSquarings); }

  const Exponential<T, Fixed<N>>& plan;
  real* words;
  int* integers;
  int& info;
};

template <class T>
LANEWISE_DEVICE void expm(const Settings& /*flags*/, auto a, auto exponential) {
  constexpr int kOrder = a.rows;
  struct Laid {
    Pools used;
    Exponential<T, Fixed<kOrder>> plan{{}, used};
  };
  constexpr Laid kLaid;
  alignas(2 * sizeof(real)) real words[kLaid.used.words];
  int integers[kLaid.used.integers];
  int info = 0;
  const Exponentiator<T, kOrder> thread{kLaid.plan, words, integers, info};
  const Matrix<T> held = thread.slot(0).transposed();
  for_each(a.rows, a.rows, [&](Index at, int i, int j) { held(i, j) = Stored<T>{a, at}(i, j); });
  kLaid.plan.compute(thread);
  thread.each(ExpStep::spoil, 0, a.rows, a.rows);
  for_each(a.rows, a.rows,
           [&](Index at, int i, int j) { Stored<T>{exponential, at}.set(i, j, held(i, j)); });
}

}  // namespace lanewise::gpu::steps
