// What Python's arrays, tuples and built-in functions become in portable.py's translations.
namespace py {

template <class T, int N> struct View {
    T* data;
    int shape[N];
    __device__ __forceinline__ decltype(auto) operator[](long long at) const {
        if constexpr (N == 1) return (data[at]);
        else {
            View<T, N - 1> row;
            long long size = 1;
            for (int axis = 1; axis < N; axis++) size *= row.shape[axis - 1] = shape[axis];
            row.data = data + at * size;
            return row;
        }
    }
};

template <class T, int N> struct Tuple {
    T items[N];
    __device__ __forceinline__ T operator[](int at) const { return items[at]; }
};

template <class... T> __device__ __forceinline__ auto tuple(T... items) {
    using Common = decltype((items + ...));
    return Tuple<Common, sizeof...(T)>{{(Common)items...}};
}

// No variable is narrower than an int.
template <class T> __device__ __forceinline__ T widened(T value) { return value; }
__device__ __forceinline__ int widened(unsigned char value) { return value; }
__device__ __forceinline__ int widened(short value) { return value; }
__device__ __forceinline__ int widened(unsigned short value) { return value; }

// numba would give the variable the wider type, and C would silently cut the value.
template <class T, class U> __device__ __forceinline__ void assign(T& variable, U value) {
    static_assert(sizeof(U) <= sizeof(T) && (T(0.5) == 0.5 || U(0.5) != 0.5), "Begin this variable in its widest type.");
    variable = value;
}

template <class T> __device__ __forceinline__ int len(T array) { return array.shape[0]; }
template <class T> __device__ __forceinline__ T abs(T a) { return a < 0 ? -a : a; }
template <class T, class U> __device__ __forceinline__ auto min(T a, U b) { return b < a ? b : a; }
template <class T, class U> __device__ __forceinline__ auto max(T a, U b) { return b > a ? b : a; }

// For a positive divisor.
template <class T, class U> __device__ __forceinline__ auto floor_divide(T a, U b) { return a / b - (a % b < 0); }
template <class T, class U> __device__ __forceinline__ auto modulo(T a, U b) { return a % b + (a % b < 0) * b; }

}
