// Tells how a C++ type crosses a C interface. It can include nothing, being past the preprocessor.
namespace opsmith_check {

enum kinds { is_void, is_signed, is_unsigned, is_enum, is_float, is_pointer, is_other };

// Zero for a type that is incomplete.
template <class T, class = void> struct size_of { static const long long value = 0; };
template <class T> struct size_of<T, decltype(void(sizeof(T)))> { static const long long value = sizeof(T); };
template <> struct size_of<void, void> { static const long long value = 0; };

template <class T, kinds Kind, class Target = void> struct shape_is {
    static const kinds kind = Kind;
    static const long long size = size_of<T>::value;
    typedef Target target;
};

template <class T> struct shape : shape_is<T, __is_enum(T) ? is_enum : is_other> {};
template <class T> struct shape<const T> : shape<T> {};
template <class T> struct shape<volatile T> : shape<T> {};
template <class T> struct shape<const volatile T> : shape<T> {};
template <class T> struct shape<T *> : shape_is<T *, is_pointer, T> {};
template <class T> struct shape<T *__restrict> : shape<T *> {};
template <class T> struct shape<T &> : shape<T *> {};
template <class T> struct shape<T &&> : shape<T *> {};

template <class T> struct integer : shape_is<T, (T(-1) < T(0)) ? is_signed : is_unsigned> {};
template <> struct shape<void> : shape_is<void, is_void> {};
template <> struct shape<bool> : shape_is<bool, is_unsigned> {};
template <> struct shape<char> : shape_is<char, is_enum> {};
template <> struct shape<signed char> : integer<signed char> {};
template <> struct shape<unsigned char> : integer<unsigned char> {};
template <> struct shape<short> : integer<short> {};
template <> struct shape<unsigned short> : integer<unsigned short> {};
template <> struct shape<int> : integer<int> {};
template <> struct shape<unsigned> : integer<unsigned> {};
template <> struct shape<long> : integer<long> {};
template <> struct shape<unsigned long> : integer<unsigned long> {};
template <> struct shape<long long> : integer<long long> {};
template <> struct shape<unsigned long long> : integer<unsigned long long> {};
template <> struct shape<char16_t> : integer<char16_t> {};
template <> struct shape<char32_t> : integer<char32_t> {};
template <> struct shape<float> : shape_is<float, is_float> {};
template <> struct shape<double> : shape_is<double, is_float> {};
template <> struct shape<long double> : shape_is<long double, is_float> {};

// Place 0 is the result, and the parameters follow.
template <int Place, class... All> struct at : shape<void> {};
template <class First, class... Rest> struct at<0, First, Rest...> : shape<First> {};
template <int Place, class First, class... Rest> struct at<Place, First, Rest...> : at<Place - 1, Rest...> {};

template <bool Variadic, class Result, class... Parameters> struct signature {
    static const bool is_variadic = Variadic;
    static const int count = sizeof...(Parameters);
    template <int Place> struct place : at<Place, Result, Parameters...> {};
};
template <class R, class... P> signature<false, R, P...> signature_of(R (*)(P...));
template <class R, class... P> signature<true, R, P...> signature_of(R (*)(P..., ...));

}
