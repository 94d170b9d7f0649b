name: ap
