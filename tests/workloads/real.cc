#include <regex>
int main(int c, char **v)
{
	std::regex r(v[1]);
	return std::regex_match(v[2], r);
}
