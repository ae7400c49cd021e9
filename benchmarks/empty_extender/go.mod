module kubesched.test/emptyextender

go 1.24.0
