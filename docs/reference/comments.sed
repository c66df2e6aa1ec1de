# Gives the headers' plain comments the marks by which Doxygen knows documentation.

# The first comment describes the file.
1s|^/\* |/** @file\n|
1s|^// |/// @file\n/// |

# Sphinx cannot parse a lambda that initializes a variable.
/ = \[\] \{$/,/^\}\(\);/{
  / = \[\] \{$/!d
  s/ = .*/;/
}

# A rule across strida.h starts a group, which is named after its first word.
s|^/\* ---- (Status) -+ \*/|/** @defgroup \1 \1 */ /** @{ */|
s|^/\* ---- ((The )?(\w+).*) -+ \*/|/** @} */ /** @defgroup \3 \1 */ /** @{ */|
s|^#endif /\* STRIDA_STRIDA_H_ \*/|/** @} */\n#endif|
\|^// ---- |d
\|// namespace|b
\|^#endif|b

# A comment on its own lines describes what follows, and one after code what precedes it.
s|^( *)/\* |\1/** |
s|^( *)//( \|$)|\1///\2|
s|([^ /] +)/\* |\1/**< |
s|([^ /] +)// |\1///< |
