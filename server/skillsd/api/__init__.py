"""The application's use cases. Front ends import only this package, `errors` and `system`."""
