"""Computes the permission decision for fetching a URL."""

import ipaddress
import re
from contextlib import suppress
lazy import socket

from skillsd.permissions.approval import Decision
from skillsd.permissions.gate import Gate
from skillsd.settings.permission_rules import PermissionRule, matches_wildcard_parts

_TOOL = "WebFetch"
_NAT64_NETWORK = ipaddress.ip_network("64:ff9b::/96")
_DOMAIN_SPECIFIER_PATTERN = r"(?i)domain\s*:\s*(?:[^/:]+|\[?[\da-f]*:[\da-f]*:[\da-f:.]+\]?)"


def normalize_host(host: str) -> str:
    """Return `host` in lower case and ASCII, without brackets or a trailing dot."""
    host = host.strip().strip("[]").lower().removesuffix(".")
    with suppress(UnicodeError):
        return host.encode("idna").decode()
    return host


def parse_literal_address(host: str) -> str | None:
    """Return the IP address that `host` states without a DNS lookup, or None."""
    if host.rpartition(".")[2] == "localhost":
        return "127.0.0.1"
    with suppress(ValueError):
        return str(ipaddress.ip_address(host))
    with suppress(OSError, ValueError):  # resolvers also accept forms such as `127.1`
        return socket.inet_ntoa(socket.inet_aton(host))
    return None


def is_public_address(address: str) -> bool:
    """Return whether the IP `address` is routable on the internet."""
    parsed_address = ipaddress.ip_address(address)
    if parsed_address in _NAT64_NETWORK:
        parsed_address = ipaddress.IPv4Address(parsed_address.packed[-4:])
    is_site_local = (
        isinstance(parsed_address, ipaddress.IPv6Address) and parsed_address.is_site_local
    )
    return parsed_address.is_global and not (
        parsed_address.is_multicast or parsed_address.is_reserved or is_site_local
    )


def matches_host(rule: PermissionRule, host: str) -> bool:
    """Return whether the `WebFetch` rule `rule` covers the normalized `host`."""
    pattern = _extract_host_pattern(rule)
    if pattern == "*":
        return True
    pattern_labels, labels = pattern.split("."), host.split(".")
    if pattern_labels[0] == "*" and len(labels) > len(pattern_labels):
        labels = labels[-len(pattern_labels) :]
    return len(labels) == len(pattern_labels) and all(
        matches_wildcard_parts(pattern_label.split("*"), label)
        for pattern_label, label in zip(pattern_labels, labels, strict=True)
    )


def _extract_host_pattern(rule: PermissionRule) -> str:
    """Return the host in the specifier of `rule`, which may also be written as a URL."""
    text = re.sub(r"(?i)^(?:(?:domain|url)\s*:\s*)?(?:[a-z*]+://)?", "", rule.specifier or "*")
    authority = text.partition("/")[0]
    is_bare_ipv6 = authority.count(":") > 1 and "]" not in authority
    return normalize_host(authority if is_bare_ipv6 else re.sub(r":[\d*]+$", "", authority))


def _find_host_grant(gate: Gate, host: str, *, is_exact: bool) -> Decision | None:
    def allows_host(rule: PermissionRule) -> bool:
        # A rule with a path or port would grant more than it states.
        is_domain_rule = re.fullmatch(_DOMAIN_SPECIFIER_PATTERN, rule.specifier or "domain:*")
        is_match = _extract_host_pattern(rule) == host if is_exact else matches_host(rule, host)
        return bool(is_domain_rule) and is_match

    return gate.find_grant([_TOOL], allows_host)


def decide_fetch(gate: Gate, host: str, *, is_redirect: bool = False) -> Decision:
    """Return the decision on sending a request to the normalized `host`."""
    if restriction := gate.find_restriction([_TOOL], lambda rule: matches_host(rule, host)):
        return restriction
    address = parse_literal_address(host)
    if address and not is_public_address(address):
        # The user's own general rule covers a loopback host that the call itself names.
        settings_gate = gate.derive_gate(
            allow=[rule for rule in gate.allow_rules if rule in gate.settings.allow]
        )
        is_direct_loopback = ipaddress.ip_address(address).is_loopback and not is_redirect
        if not (is_direct_loopback and _find_host_grant(settings_gate, host, is_exact=False)):
            return decide_private_fetch(gate, host, address)
    decision = _find_host_grant(gate, host, is_exact=False)
    return gate.finalize_decision(
        decision or Decision("ask", f"no rule allows `{_TOOL}(domain:{host})`"),
        f"{_TOOL}(domain:{host})",
    )


def decide_private_fetch(gate: Gate, host: str, address: str) -> Decision:
    """Return the decision on `host` resolving to the non-public `address`.

    A general grant is not sufficient; an allow rule must name `host`.
    """
    if restriction := gate.find_restriction([_TOOL], lambda rule: matches_host(rule, address)):
        return restriction
    reason = f"{address} is not a public address, and no rule names `{_TOOL}(domain:{host})`"
    decision = _find_host_grant(gate, host, is_exact=True)
    return gate.finalize_decision(
        decision or Decision("ask", reason, requires_user=True), f"{_TOOL}({host} at {address})"
    )
